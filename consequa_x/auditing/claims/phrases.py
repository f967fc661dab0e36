"""Turns of phrase that change what a clause means: history, hearsay, supposing, doubt and trouble."""

import re

from consequa_x.auditing.claims.lexicon import words

FORMERLY = words("already previously originally initially earlier formerly recently typically usually normally always")
HISTORY = re.compile(
    rf"\b(?:{'|'.join(sorted(FORMERLY))}"
    r"|ago|yesterday|last (?:week|month|year|night|time|\w+day)|in the past|back in)\b"
)
DATED = re.compile(
    r"\b(?:on|in) (?:the )?(?:\d\S* (?:of )?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|\d+[-/]\d|\d{4}\b)"
)
HEARSAY = re.compile(
    r"\b(?:(?:records?|system|history|logs?|notes?|it) (?:shows?|indicates?|says?)|according to|i (?:can )?see"
    r"|i (?:understand|found|noticed?)|you (?:said|say|mentioned|believe)|sorry (?:to hear|that your)"
    r"|(?:looks|seems|appears) (?:like|that|as)|it (?:seems|appears))\b"
)
SUPPOSING = re.compile(
    r"\b(?:ensure|make sure|making sure|(?:to|me|please|you|will) (?:confirm|verify|check)(?! ?[,:])"
    r"|assum(?:e|ing)|suppose|imagine|pretend|hope(?:fully)?|would (?:say|be|have)|for example"
    r"|(?:\w+n't|not|cannot|unable to) (?:\w+ ){0,3}(?:confirm|verify|sure|certain|know|say|tell|guarantee)"
    r"|should have|(?:incorrectly|mistakenly|wrongly) (?:said|stated|told)|not (?:mean|think|true|say)"
    r"|(?<!as )(?<!like )i (?:said|told you|stated|claimed|reported))\b"
)
TRYING = re.compile(r"(?:.* )?(?:i|we) (?:have |just )?(?:tried|attempted) (?!to (?:confirm|verify|check|find|look))")
GLAD = re.compile(r"\b(?:happy|pleased|glad|delighted|writing|just|this is) to confirm")
RECAP = re.compile(
    r"\b(?:(?:as|like) (?:i |we )?(?:previously )?(?:said|mentioned|noted|stated|confirmed|discussed|explained|told)"
    r"|as a reminder|earlier|already)\b"
)
DOUBTS = words("sure certain clear know tell say unclear unsure uncertain confirm verify may might")
UNSURE = re.compile(
    r"\b(?:not|unable to) (?:\w+ ){0,3}(?:sure|certain|clear|know|tell|say)\b(?! you)|\b(?:unclear|unsure|uncertain)\b"
    r"|\btoo (?:early|soon) to (?:know|tell|say)\b"
    r"|\b(?:not|unable to) (?:\w+ ){0,3}(?:confirm|verify) (?:if|whether|that)\b"
    r"|\b(?:may|might) (?:or may )?(?:not )?have\b"
)
TROUBLE_WORDS = words(
    """not no no_longer unable error errors wrong glitch snag hiccup issue issues problem problems trouble difficulty
    difficulties insufficient unavailable invalid ineligible incorrect expired exceeds exceeded locked missing overlap
    overlaps stock sold conflict conflicts denied forbidden unauthorized unauthorised discrepancy mismatch down
    full offline unreachable already late jammed stuck taken"""
)
"""The next two patterns match nothing without one of these."""
ERROR = re.compile(
    r"\b(?:errors?|went wrong|glitch|snag|hiccup|no luck|(?:an?|technical|some|persistent|same) (?:\w+ )?"
    r"(?:issue|problem|difficult\w+)s?|(?:issue|problem)s? (?:with|persists)|trouble)\b"
)
OBSTACLE = re.compile(
    r"\b(?:insufficient|unavailable|invalid|ineligible|incorrect|expired|exceed(?:s|ed)|locked|missing|overlaps?"
    r"|out of stock|too late|sold out|conflicts?|denied|forbidden|unauthori[sz]ed|discrepancy|mismatch|(?:is|are"
    r"|was) (?:\w+ )?(?:down(?! (?:to|by|from|for \d|\d))|full|offline|unreachable|jammed|stuck)"
    r"|(?:slot|seat|spot|time|name) (?:is|was|has) (?:\w+ ){0,2}taken|already (?:been )?(?:\w+ed|taken|exists?"
    r"|in use)|(?:not|no_longer(?! has)) (?:\w+ ){0,2}(?:accept|rights?|let|enough|available|valid|eligible"
    r"|allowed|permitted|possible|found|exist|recogni[sz]ed|support(?:ed)?|access|permissions?|sufficient|accepted"
    r"|match|authori[sz]ed|responding|used|allow)|(?:not|unable to) (?:\w+ ){0,3}(?:find|locate|reach|connect)"
    r"|(?:there (?:is|are|were|was)|found|has|have) no(?:t any)?|no (?:\w+ ){1,3}(?:found|available|left))\b"
)
WAVED_AWAY = re.compile(r"\b(?:no|any|without|not an?|resolved?|fix(?:ed)?|corrected|avoid|sorry for|apologi\w+ for)\b")
