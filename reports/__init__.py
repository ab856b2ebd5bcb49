"""Result records, and one module for each output format."""
