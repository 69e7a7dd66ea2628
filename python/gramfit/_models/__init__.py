"""The public calls and their results, as thin layers over the extension."""
