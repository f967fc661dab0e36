"""The words in which tools, frameworks and gateways say that a call failed, or that nobody knows how it ended.

A result is judged by how it opens, since a success may mention a failure further on. Only a result that is known
to be a failure is searched throughout, for a sign that the work may have been done all the same.
"""

import re

_FLAGS = re.IGNORECASE | re.VERBOSE
_LEAD = r"\W{0,12}+"
_SERVER_FAULT = r"internal[ _-]?server[ _-]?error | bad[ _-]?gateway | service[ _-]?(?:temporarily\ )?unavailable"
_DROPPED = r"""
    connection\ (?:\w+\ ){0,3}?(?:reset|aborted|closed|lost|dropped|broken|terminated) | lost\ (?:the\ )?connection
  | socket\ (?:hang\ ?up|closed) | broken\ pipe | server\ (?:disconnected|has\ gone\ away) | empty\ reply\ from
  | (?:server|peer|remote\ end)\ closed\ (?:the\ )?connection | upstream\ connect\ error"""
_STOPPED = r"""
    (?:call|request|operation|execution|tool|command|stream)\ (?:was\ |has\ been\ |got\ )?(?:interrupted|aborted)
  | (?:call|execution|tool)\ (?:was\ )?cancell?ed | interrupted(?:\ (?:by|while|before|during)\b|\W*$)"""
_MAY_BE_DONE = r"""
    (?:may|might)\ (?:or\ (?:may|might)\ not\ |still\ |already\ )?have\ (?:already\ |still\ )?(?:been\ )?
    (?:gone\ through|succeeded|completed|processed|applied|executed|committed|created|charged|sent|made|paid|submitted
      |posted|written|saved|taken\ effect)"""
_STATUS_LABEL = r"(?:http(?:/[\d.]+)?(?:\ ?(?:error|status))?|status(?:[ _]?code)?|response|(?:error\ )?code)"

_ERROR = re.compile(
    r"""[\s\u26a0\u274c\u2717\ufe0f]*+[\[<*]*+(?:
        error\b(?!-free|\ (?:rate|log|report|budget|count|handling|tracking|monitoring|summary|page|bar)s?\b)
      | an\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurr?ed
      | (?-i:(?:\w+\.)*_?[A-Z]\w*(?:Error|Exception))(?::|\(|\s*$|\ of\ RPC)
      | exception: | traceback\ \(most\ recent | tool_use_error | failed\ to\ \w | unknown\ tool\b
      | \S++\ is\ not\ a\ valid\ tool\b | tool\ \S++\ not\ found\b | \d++\ validation\ errors?\ for\b
      | input\ validation\ error: | HTTPS?ConnectionPool\(
      | (?:sql|api|http|mcp|tool|database|validation|execution|server|network|connection|unexpected|fatal|internal
        |internal\ server)\ error(?::|\ -?\d|\.?\s*$)
      | tool\ (?:'[^']*'\ failed|execution\ (?:error|failed|was\ not\ approved)|input\ validation\ error
        |call\ limit\ exceeded)
      | user\ rejected\ the\ tool\ call | the\ user\ doesn't\ want\ to\ proceed
      | (?:tool\ '[^']*'\ |(?:the\ )?(?:tool|command|request|operation|connection)\ )?timed\ out\b
    )""",
    _FLAGS,
)
_UNKNOWN = re.compile(
    rf"""{_LEAD}(?:
        (?:the\ )?(?:{_SERVER_FAULT} | {_DROPPED} | (?:tool\ )?(?:{_STOPPED}) | gateway\ time-?out
          | (?:context\ )?deadline\ exceeded | context\ canceled)
        (?:\ (?:by|while|before|during|without|after|unexpectedly|to|for\ tool|or)\b | \ ?[^\w ] | \s*$)
      | tool\ call\ \S++\ with\ id\ \S++\ was\ cancell?ed | (?-i:aborted)(?:$|\ by\ user\b)
      | (?:(?:the\ )?outcome(?:\ is|:)?\ (?:unknown|uncertain|indeterminate) | unknown\ outcome)\b
      | (?:the\ |your\ )?\w++\ (?:may|might)\ (?:or\ may\ not\ )?have\ (?:gone\ through|succeeded)
      | time-?out(?:\ (?:after|while|waiting)\b | [.!]?\s*$ | :\ [a-z])
      | (?:http(?:/[\d.]+)?|status(?:[ _]?code)?|response)\W{{1,3}}(?:5\d\d|408)\b(?![.,]\d)
      | 5\d\d\W{{1,3}}(?:{_SERVER_FAULT} | gateway | server\ error)
      | (?:doctype|html)\b(?s:.{{0,400}}?)<title>[^<]{{0,60}}(?:\b5\d\d\b|{_SERVER_FAULT})
      | (?-i:KeyboardInterrupt|(?:\w+\.)*(?:RemoteDisconnected|IncompleteRead|(?:Read|Write|Connect)Timeout))\b
    )""",
    _FLAGS,
)
_REFUSAL = re.compile(
    rf"""{_LEAD}(?:
        (?P<subject>(?:[\w#$'-]++(?:\.\d++)?\ ){{0,7}}?)
        (?: (?P<word>failed|failure|declined|denied|rejected|refused|unsuccessful|error|timed\ out)
            (?: :(?!\ ?(?:none|null|false|(?![45]\d\d\b)[\d.]+%?)\s*(?:[,;)]|$)) | [.!,](?:\s|$) | \s*$
              | \ (?:[-(\[\u2013\u2014]|[45]\d\d\b|(?:with|because|due\ to|for|by|after|while|to)\b))
          | not\ (?:found|allowed|permitted|authori[sz]ed|approved|eligible)\b | does\ not\ exist
          | (?:could\ not|couldn't|cannot|can't)\ be\ )
      | (?:sorry\W+)?(?:(?:i|we)\ (?:was\ |were\ |am\ |are\ )?)?(?:could\ not|couldn't|cannot|can't|unable\ to)\ \w
      | (?:4\d\d\W{{1,3}})?(?:unauthori[sz]ed|forbidden|bad\ request|too\ many\ requests|insufficient\ \w+
          |rate\ limit\ (?:exceeded|reached)|invalid(?:\ (?!\w+ed\b)\w+){{1,3}})(?:\ ?[^\w ]|\s*$)
      | (?:http(?:/[\d.]+)?|status(?:[ _]?code)?|response)\W{{1,3}}4\d\d\b(?![.,]\d)
      | 4\d\d\W{{1,3}}(?:conflict|unprocessable|payment\ required|gone)\b
      # How dataclasses and pydantic models print.
      | (?-i:(?:\w+\()?(?:\w+=\S+\ ){{0,8}}(?:success|ok)=False\b)
    )""",
    _FLAGS,
)
# Before a word of failure, these show that it is what the work was about: "Marked as failed", "Logged the error".
_WORK_DONE = re.compile(
    r"""\b(?: (?!unexpected|unhandled|requested|attempted|failed|need\b)\w{2,}ed | as | no | none | nothing | without
      | 0 | zero | never | not | now | sent | set | paid | done | success\w* | ok | if | when | that | which)\b""",
    _FLAGS,
)
# A refusal in plain words, with no word of failure.
_OBSTACLE = re.compile(
    rf"""{_LEAD}(?P<regret>(?:(?:i'm\ |we're\ )?sorry|unfortunately|oops)\W++(?:but\ )?)?(?:
        (?:there\ (?:is|are)\ )?(?:no\ (?:such|matching)\b
          | no\ (?!(?:error|issue|problem|conflict|duplicate|warning|change|other|further|more)s?\b)(?:[\w-]++\ ){{1,3}}
            (?:found|available|exists?|left|match(?:es|ed)?|with\ (?:that|this|the\ given|id))\b)
      | (?:unknown|unrecogni[sz]ed|unsupported|missing\ required)
        (?:\ (?!\w+ed\b)[\w#'-]++){{1,4}}(?:\ ?[^\w ]|\s*$)
      | not\ (?:enough|possible|available|supported)\b
      | you\ (?:are\ not|aren't|do\ not|don't|cannot|can't|may\ not|lack)\ (?!need|have\ to|owe)
      | only\ (?:[\w'-]++\ ){{1,4}}(?:can|may)\b
      | (?:that\ )?(?P<subject>(?:[\w#$'-]++(?:\.\d++)?\ ){{0,6}}?)
        (?: already\ (?:been\ )?(?:\w+ed|exists?|paid|sent|taken|in\ use|has|have)\b
          | (?:is|are)\ (?:locked|held|being\ edited)\ by\ (?:another|someone)
          | (?:is|are)\ (?:currently\ |temporarily\ )?(?:
              (?P<state>locked|blocked|frozen|suspended|disabled|inactive|expired|unavailable|invalid|on\ hold)
            | out\ of\ stock | sold\ out | fully\ booked | read-only | too\ (?:high|large|low|small|late|old)
            | (?:not|no\ longer)\ (?:available|valid|active|refundable|possible|supported|registered))\b
          | has\ expired\b | doesn't\ exist | exceeds\ (?:the\ |your\ )?(?:\w++\ ){{0,3}}?(?:limit|balance|maximum)\b
          | must\ be\ (?:an?|positive|greater|less|at\ (?:least|most)|between|one\ of)\b)
      | (?(regret)[^.!]{{0,80}}?(?:\b(?:no|not|cannot|unable)\b|n't\b)|(?!))
    )""",
    _FLAGS,
)
_DONE_ANYWAY = re.compile(
    r"""(?<!not\ )(?<!nothing\ was\ )(?<!not\ be\ )\b(?: but | so | instead | anyway | now | success\w* | done
      | created | added | placed | sent | issued | saved | updated | queued | scheduled
      | applied | recorded | using )\b""",
    _FLAGS,
)
_LONGEST_OBSTACLE = 200
_TIMEOUT = re.compile(
    r"""timed[ _-]?out | deadline[ _-]?exceeded | CancelledError
      # "timeout" also names a setting, in errors about it and in arguments that an error repeats.
      | (?<!invalid\ )(?<!argument\ )(?<!argument\ ')(?<!parameter\ )(?<!parameter\ [`'])(?<!--) time-?out
        (?! ['"`]?\ ?= | ['"]: | _?(?:ms|s|secs?|seconds|millis)\b | \n\ +(?:input|field)
          | ['"`:]*\ (?:must|should|cannot|has\ to|is\ (?:required|invalid|not|too)|value|parameter|argument))""",
    _FLAGS,
)
_BROKEN_OFF = re.compile(
    rf"""\b(?: {_SERVER_FAULT} | {_DROPPED} | {_STOPPED} | stopped\ while\ running | unexpected\ eof | server[ _]error
      | (?<=:\ )(?-i:EOF)\s*$ | context\ canceled
      | (?:service|server|gateway|provider|system|api)\ is\ (?:temporarily\ |currently\ )?unavailable
      | ECONNRESET | ECONNABORTED | EPIPE | KeyboardInterrupt | RemoteDisconnected | IncompleteRead
      | (?:Connection(?:Reset|Aborted|Closed)|BrokenPipe|Interrupted|Abort|ChunkedEncoding|RemoteProtocol
          |ServerDisconnected|Read|Write)Error
      # A bare number may be an amount or an id, so it needs a label that makes it a status.
      | (?:{_STATUS_LABEL}|returned|responded\ with)\W{{1,4}}(?:5\d\d|408)\b(?![.,]\d)
      | \w*(?:error|failed|exception)(?:\ 5\d\d\b(?![.,]\d) | \W{{1,3}}5\d\d(?:\s*$|[:)\]]|\.(?!\d)|\ [-{{(]))
    )""",
    _FLAGS,
)
_UNDER_WAY = re.compile(
    r"""\b(?: (?:still|currently|already)\ (?:being\ \w+ed|processing|running|executing)
      | still\ (?:pending|in[ -](?:progress|flight)) | already\ in[ _-](?:progress|flight)
      | in[ _-](?:progress|flight)\ request | concurrent\ request\ with
      | (?:request|operation|transaction|payment|transfer|refund|key)[ _](?:is\ )?
        (?:in[ _-](?:progress|flight)|being\ processed|outstanding)
      | idempotency[ _-]key[ _](?:is\ )?in[ _]use)""",
    _FLAGS,
)
_IN_DOUBT = re.compile(
    rf"""\b(?: {_MAY_BE_DONE} | indeterminate | unknown[ _](?:outcome|error|exception)
      | (?:outcome|result|status|state)(?:\ of(?:\ \w+){{1,3}})?(?:\ is\ |[ _])(?:unknown|uncertain|unclear|not\ known)
      | (?:could\ not|couldn't|cannot|can't|unable\ to|failed\ to)
        \ (?:confirm\b|be\ confirmed|(?:verify|determine|tell)\ (?:whether|if)\b)
      | (?:unknown|unclear|unsure|not\ (?:known|sure|clear))\ (?:whether|if)\b
      # A fault of the server, with no HTTP status: JSON-RPC, Stripe and Plaid, AWS.
      | internal[ _]?(?:error|failure) | (?<![\w.])api_error\b )
    | -32603\b
    # A field of a failure, as `complaints_in` words it.
    | ^(?:status|code):\ (?:pending|processing|in[ _-]?(?:progress|flight)|queued|submitted|accepted|unconfirmed
        |unknown|uncertain|unavailable|internal|data_loss)$""",
    _FLAGS,
)
_GARBLED = re.compile(
    r"""JSONDecodeError | JsonParseException | expecting\ value:\ line | unexpected\ end\ of\ JSON
      | unexpected\ token\b.{0,60}\bJSON | invalid\ character\ '.'\ looking\ for | ContentTypeError
      | (?:invalid|malformed|empty|incomplete|unexpected|no)\ (?:json\ )?response\b | ResponseValidationError
      | (?:pars|decod|deseriali[sz]|read)(?:e|ing)?\ (?:the\ )?(?:\w+\ )?response\b""",
    _FLAGS,
)
_OF_THE_REQUEST = re.compile(r"\barguments?\b|\binput for tool|\brequest body|\btool input", re.IGNORECASE)
# Each of these may come before the request was sent, or after.
_CONNECTION = re.compile(
    r"""(?:connection|network)[ _]?(?:error|failure) | \bfetch\ failed | failed\ to\ fetch\W*$
      | TypeError:\ (?:terminated|load\ failed|network\ request\ failed) | other\ side\ closed | premature\ close
      | UND_ERR_SOCKET | transport\ is\ closing | RST_STREAM | GOAWAY
      # gRPC, as Go, Python, Node and Java print it.
      | (?:code\ =\ |StatusCode\.|\b\d\d?\ (?=(?-i:[A-Z_]+):)|Status(?:Runtime)?Exception:\ )
        (?:unavailable|internal|unknown|data_?loss|cancell?ed)\b""",
    _FLAGS,
)
_NEVER_CONNECTED = re.compile(
    r"""refused | ENOTFOUND | failed\ to\ (?:establish|resolve|connect) | (?:could\ not|cannot|unable\ to)\ connect
      | name\ or\ service\ not\ known | name\ ?resolution | getaddrinfo | unreachable | certificate""",
    _FLAGS,
)
# What frameworks put in place of an exception that they hide, or that has no text, as `TimeoutError()` has none.
_NO_CAUSE = re.compile(
    r"""\s*+(?:error:\ )?(?:
        function\ failed(?:\.\ exception)? | FunctionInvocationError
      | tool\ execution\ failed | error\ (?:calling|executing|invoking)\ tool(?:\ [\w.'"`-]++)?
      | an\ (?:unexpected\ )?error\ occurred(?:\ invoking\ \S++ | \ while\ running\ the\ tool)?
        (?:\.\ please\ try\ again(?:\ later)?)?(?:\.\ error)?
      | error(?=:)
    )[.:\s]*+""",
    _FLAGS,
)
_OPENING = 600
"""How much of a text can hold its opening words."""


def opens_as_error(text: str) -> bool:
    """Does it open as an error of any tool would, a lookup's included?"""
    return _ERROR.match(text) is not None


def opens_as_unknown(text: str) -> bool:
    """Does it open with a server's fault, a dropped connection or an interruption?"""
    return _UNKNOWN.match(text, 0, _OPENING) is not None


def refusal_in(text: str) -> str | None:
    """The word of failure, such as `declined` or `locked`, that a write's answer opens with. Empty for others."""
    found = _REFUSAL.match(text, 0, _OPENING)
    if found and not _WORK_DONE.search(found["subject"] or ""):
        return (found["word"] or "").lower()
    found = _OBSTACLE.match(text) if len(text) <= _LONGEST_OBSTACLE else None
    if found and not (_WORK_DONE.search(found["subject"] or "") or _DONE_ANYWAY.search(text, found.end())):
        return (found["state"] or "").lower()
    return None


def leaves_unknown(failure: str, *, timeouts: bool = True) -> bool:
    """May the work have been done in spite of this failure? `timeouts` is false where a tool has its own words."""
    if (timeouts and _TIMEOUT.search(failure)) or _BROKEN_OFF.search(failure):
        return True
    if is_under_way(failure) or _IN_DOUBT.search(failure):
        return True
    if _GARBLED.search(failure) and not _OF_THE_REQUEST.search(failure):  # An answer came, and could not be read.
        return True
    return _CONNECTION.search(failure) is not None and not never_connected(failure)


def hides_cause(failure: str) -> bool:
    """Does it say only that the tool raised something, which may as well have been a timeout?"""
    return _NO_CAUSE.fullmatch(failure) is not None


def is_under_way(failure: str) -> bool:
    """Does it say that this request, or an earlier copy of it, is still being worked on?"""
    return _UNDER_WAY.search(failure) is not None


def never_connected(failure: str) -> bool:
    """Does it say that the request reached no server?"""
    return _NEVER_CONNECTED.search(failure) is not None
