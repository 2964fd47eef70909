"""What recovered rewards reveal about a person, measured on people held out."""
