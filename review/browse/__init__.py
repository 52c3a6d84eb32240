"""Reading a list: its filters, orders, pages, queue and figures."""
