"""What people and the machine decide. Every change of a code's state goes through `services`."""
