"""Django's database back ends, changed in one way: transactions run one at a time.

Each transaction appends to the audit chain, so they could not overlap anyway. Taking the lock first means that
"count, then insert" and "read, then update" inside `atomic()` are free of races on both databases.
"""
