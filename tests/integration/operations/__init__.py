"""End-to-end tests of the programs, the HTTP server and the packaging."""
