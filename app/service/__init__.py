"""The HTTP service: its routes, their schemas, and how a body is read. `app.main` assembles them."""
