"""A model-based test of held changes and their history. test_history_model.py says what it checks."""
