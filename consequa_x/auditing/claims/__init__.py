"""Reading what the agent told the user about each action: success, failure or nothing.

sentences, clauses, grammar, phrases       the parts of English text
    statements, messages, language             what a text says was done, whatever the tools are
lexicon, fitting, mentions                 which tool and which call a statement is about
patterns                                   a contract's own regular expressions
parties, fresh, dialogue                   one conversation: first claims, recaps, claims with no call
questions, endpoint                        a reader of the user's own
rules, finder                              what the contracts file and the planner use
"""

from consequa_x.auditing.claims.sentences import sentence_of

__all__ = ["sentence_of"]
