"""What programs mean: the language, its interpreter, and the PTX interpreter."""
