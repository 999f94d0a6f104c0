"""A finding → what should have happened, as steps that the replay can play."""
