"""The instruction table. A file holds a family of rows, and `table.meaning_of` looks one up."""
