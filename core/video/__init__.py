"""Encoding, our random-access reader, and the peer decoders."""
