"""One verifier per form. They share no logic with the passes that produce the forms."""
