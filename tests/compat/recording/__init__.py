"""Records a release: writes a history with its code, and keeps what it stored and what it read back."""
