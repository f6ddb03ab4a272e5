"""What every layer needs: errors, events, paths, atomic files and image loading."""
