"""Action datasets such as Kinetics-400 and UCF101: frames, optical flow and file lists."""
