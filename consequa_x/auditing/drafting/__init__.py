"""Drafting a contracts file from evidence: for each tool, which rows changed as its calls predict.

sampling, usage          the calls, by tool
finding, tables          the rows, before and after
anchors                  which rows a call may be about
columns, constants       which of its values they hold; `balances` for what is added and subtracted
writes, effects          so what it may create, update or delete
answers                  which answers mean that it did not
plans                    which of those effects are the tool's own, and for which of its calls
sketch                   the plans as a contracts file
trial, misfits, mending  the audit of that file, and what is taken back
draft                    all of these, in order
"""
