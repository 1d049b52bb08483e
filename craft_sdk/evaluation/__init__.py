"""Label readers, scores, and the threshold search."""
