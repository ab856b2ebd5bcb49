"""Random programs and their reduction. Each language has a package here, and the modules beside them serve them all."""
