"""What personal values look like, in fields and in prose, in the seven covered languages."""
