"""The probe: a quick stand-in for a policy, which tells what training on an encoding costs."""
