"""Trials whose ranks lie in several instances: on several nodes, or in several containers on one.

Every instance runs one command per step. The first runs the MPI launcher, whose remote shell only
writes down what it was asked to start. The driver carries those commands to the other instances
over the connections that it has anyway, so nothing here listens on a socket.
"""
