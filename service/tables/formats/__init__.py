"""One reader per kind of file. Each gives `Cells`, and leaves names and types to `columns`."""
