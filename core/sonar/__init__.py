"""Imaging sonar: the file formats, the fan, the three channels, and labels."""
