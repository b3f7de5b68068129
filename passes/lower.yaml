doc: Gives each buffer its lifetimes, and bytes of its own.
engine: lower
