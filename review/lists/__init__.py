"""What happens to a list as a whole: its settings, its members and a change of vocabulary."""
