doc: Lets buffers that are never alive together share bytes.
engine: pack
