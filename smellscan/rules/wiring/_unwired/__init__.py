"""What `unwired-code` needs: who names what, and the ways in that no name shows."""
