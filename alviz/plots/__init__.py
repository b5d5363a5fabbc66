"""Still figures, and the arrays that live views draw too."""
