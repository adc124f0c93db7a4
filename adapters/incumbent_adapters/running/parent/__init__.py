"""The process that imports one Python solver and warms it up. Each run is a fork of it, where that is safe."""
