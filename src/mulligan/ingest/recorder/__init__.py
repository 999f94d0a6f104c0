"""Records a running agent into JSON Lines, and reads those lines back."""
