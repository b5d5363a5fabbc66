"""The Learner, its history, and the rivals that it is measured against."""
