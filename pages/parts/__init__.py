"""What pages share: pickers, panels and the frame viewer."""
