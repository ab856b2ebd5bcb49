"""The `webgpu` backend. It is a plug-in like anyone else's, so it imports only what `lanediff` exports."""
