doc: Refuses every op that `allow` doesn't name, and says which rules nearly took it.
engine: legalize
