"""What is measured of one encoding: size, error, load time and a model's agreement."""
