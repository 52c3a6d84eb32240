"""The published corpus methods: maximum entropy and TF-IDF."""
