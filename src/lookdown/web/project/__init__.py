"""The server's side of the page: its pictures, answers, corrections and downloads, kept in a project."""
