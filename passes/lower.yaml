doc: Gives each buffer its layout, its lifetimes, and bytes of its own.
engine: lower
