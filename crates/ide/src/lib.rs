//! What an editor asks of programs and YAML files.
