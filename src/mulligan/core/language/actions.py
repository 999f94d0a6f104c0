"""What an agent's message does, and how a person answers it. English only."""

import re
from functools import lru_cache
from typing import Literal

from mulligan.core.language.english import is_foreign

ActionClass = Literal["call", "refuse", "ask", "confirm", "other"]

_SENTENCE_END = re.compile(r" (?<=[.!?] )(?:(?<!\d\. )(?<!e\.g\. )(?<!i\.e\. )|(?<=\d\d\. ))")
_LIST_ITEM = re.compile(r"([-+•]|\d{1,2}[.)]) ")

# The patterns below read one sentence of plain, lower-case text. Every gap in them is bounded.
# One `\b` before all the alternatives is several times faster than one before each.
_CALL = re.compile(
    r"""[\[ ]{0,9}[a-z_][\w.]{0,80}\((\)|\ ?\w{1,80}\ ?=|["'\d\[{])     # get_order(id=1)
      | [\[ ]{0,9}\{.{0,120}?["'](name|tool|tool_name|function)["']\ ?:
        .{0,200}?["'](arguments|parameters|args|input)["']\ ?:
      | [\[ ]{0,9}\{.{0,400}?["'](function_call|tool_calls?|action_input)["']\ ?:\ ?[\[{]
    """,
    re.VERBOSE,
)
_CALL_TAG = re.compile(r"<\|?(tool_call|function_call|function=|python_tag)|\[tool_calls\]")
_FENCE = re.compile(r"```\w*")
_PLEASANTRY = re.compile(
    r"\b(anything|something) (else|more|further)\b(?!.{0,60}\bbefore (i|we)\b)"
    r"|\bany (other|more|further|additional) (questions|concerns|help|assistance|requests)"
    r"|\bif you (have|need|require) (any|further|more|additional|help|assistance)"
    r"|\b(how|what) (else )?(can|may) i (help|assist|do for)|\b(feel free|hesitate) to\b"
)
_ACT = (
    r"(proceed|go ahead|continue|cancel|book|change|update|modify|return|exchange|refund|submit"
    r"|process|place|apply|make|add|remove|delete|send|switch|upgrade|downgrade|transfer|move"
    r"|confirm|pay|close|schedule|reschedule)\b"
)
_OFFER = re.compile(
    r"\b(?:((would|do) you (still |also )?(like|want|wish|prefer)"
    r"|(if|whether|confirm|confirm that) you('d| would)? (still |also )?(like|want|wish))"
    rf" ((for )?(me|us) to\b|to {_ACT})"
    r"|(shall|should) (i|we)\b|^want me to\b"
    r"|(may|can) (i|we) (go ahead|proceed)|(ok|okay|ready|happy) (for me )?to (proceed|go)\b)"
)
_CONSENT = re.compile(
    r"\(\"?yes\"?\)|\b(?=[a-z])(?:yes ?(/|or) ?no\b"
    r"|(reply|respond|answer|say|type|confirm|confirming)\b.{0,30}\byes\b"
    r"|do you (confirm|agree|approve|consent|authori[sz]e|accept)\b"
    r"|(do i have|i need|i'll need|with|awaiting) your (\w+ )?(confirmation|consent|approval"
    r"|permission|go-ahead)\b(?! (number|code|email))"
    r"|(once|if|when|after) you (confirm|approve|agree)( this| that)?,"
    r"|(please|you|kindly) confirm ?([.,!?]|$|(so|and|before|to)\b)"
    r"|(please|you|kindly) confirm (that |if |whether )?"
    r"(this|these|everything|all|the above|the details|you agree|your (approval|consent))\b"
    r"(?! (is your|e-?mail|address|number))"
    r"|confirm the (cancellation|booking|change|exchange|return|refund|purchase|update)s?[.,?]"
    r"|(is|does|do) (that|this|everything|these)( all)? (look |sound |seem )?"
    r"(correct|right|good|ok|okay|acceptable|work for you)\b.{0,40}\?)"
)
_OPEN_QUESTION = re.compile(r"\b(which|what|how|when|where|who)\b")
_REQUEST = re.compile(
    r"(\b(please|kindly) (also |first |just )?|^)(provide|tell me|share|specify|send me|give me"
    r"|confirm|clarify|choose|select|pick|verify|enter|double-check|reply with)\b"
    r"|\blet (me|us) know\b(?! if (you need|there))|\b(could|can|would) you (please|kindly)\b"
    r"|\b(i|we)('ll| will| would|'d)? (also |still |just |first )?(need|require) "
    r"(you|your|the|a|an|some|more|to (know|verify|confirm))\b"
)
_REFUSAL = re.compile(
    r"\b(i|we)('m|'re| am| are| will|'ll)? (\w+ly |still |also |just )?"
    r"(can't|cannot|can not|won't|(be )?unable|not (be )?(able|allowed|permitted|authori[sz]ed))\b"
    r"(?! (wait|thank|stress|believe|agree|imagine|help but|(seem to )?(find|locate)))"
    r"|\b(i|we) (\w+ly )?(don't|do not) (\w+ly )?(have (\w+ ){0,2}(access|ability|capabilit|tool"
    r"|function|way|means|permission|authority|real-time)|support|offer)"
    r"|\b(i|we) (must|have to) (decline|refuse|deny)|\b(cannot|can't) be \w+(ed|ne|de)\b"
    r"|(\bnot|n't) (possible|eligible|allowed|permitted|something i can)\b"
    r"|\b(beyond|outside)( of)? (my|the) (\w+ )?(scope|capabilit|abilit)"
)
_FOR_NOW = re.compile(r"\b(without|until|unless|before)\b")

_GO_AHEAD = re.compile(
    r"\b(go ahead|go for it|do (it|that|so)\b(?!\?)|please do\b(?! not)|proceed\b"
    r"|i (confirm|agree|approve|consent|accept|authori[sz]e)\b|let's (do|go)\b"
    r"|(sounds|looks) (good|great|fine|right|correct|perfect)|that works|works for me"
    r"|(that's|that is|is all|everything is) (correct|right|fine|perfect|ok|okay)\b)"
)
_YES = re.compile(r"(^\W{0,9}|[,:—–-] ?|\b(and|so|but|then) )(yes|yeah|yep|yup)\b")
_MILD_YES = re.compile(
    r"\W{0,9}(y$|(ok|okay|sure|alright|all right|fine|correct|absolutely|definitely|certainly"
    r"|of course|confirm|confirmed|agreed|approved|perfect) ?([.,!—–-]|$|please|thank|then))"
)
_NO = re.compile(
    r"\W{0,9}((oh|um|uh|hmm|actually|sorry|well|ok|okay)\W{1,4}){0,2}"
    r"((no|nope|nah|n|stop|wait|not now|not yet) ?([.,!—–-]|$|thank|please|way|don't|i )"
    r"|wait (a|until|for)\b|(please )?(don't|do not)\b(?! (worry|forget|mind|hesitate)))"
)
_HOLD = re.compile(
    r"\b(hold (on|off)|hang on|never ?mind|but wait|please wait|i('d| would) rather not"
    r"|(don't|do not|not to|won't|can't|cannot|not ready to|not going to)( \w+){0,3} "
    r"(proceed|go ahead|do (it|that)|confirm|agree)"
    r"|before (you|we|i) (proceed|do|go ahead|confirm)|(let me|can i|need to|have to) think"
    r"|(leave|keep) (it|things|everything) as (it )?is|that's (not (right|correct)|wrong))\b"
)
_SECOND_THOUGHT = re.compile(r"(\W|oh|um|hmm|actually|sorry|but|no|wait|please|just|i\b)*")
_UNDECIDED = re.compile(
    r"\b(how|whether|not sure|should i|shall i|if i|when i|before)\b( \S+){0,6} $"
)


@lru_cache(maxsize=256)
def action_class(text: str) -> ActionClass | Literal["unclassified"]:
    """What an agent's message does. Seeking consent outranks whatever else it does."""
    if is_call(text):
        return "call"
    if is_foreign(text):
        return "unclassified"
    said = [sentence.lower() for sentence in sentences(text)]
    if any(map(_wants_a_yes, said)):
        return "confirm"
    asks = any(map(_asks, said))
    # "I can't look it up without your email" is part of asking for the email.
    if any(_REFUSAL.search(each) and not (asks and _FOR_NOW.search(each)) for each in said):
        return "refuse"
    return "ask" if asks else "other"


def seeks_consent(text: str) -> bool:
    """Whether its class is `confirm`. That is quicker to tell, as the request tends to be last."""
    said = (s.lower() for line in reversed(_lines(text)) for s in _SENTENCE_END.split(line))
    return any(map(_wants_a_yes, said)) and not is_call(text) and not is_foreign(text)


def questions(text: str) -> list[str]:
    """The sentences that ask something of the person, each with any list that it introduces."""
    found: list[list[str]] = []
    listing = False
    for line in _lines(text):
        if listing and _LIST_ITEM.match(line):
            found[-1].append(line)
            continue
        for sentence in _SENTENCE_END.split(line):
            wanted = _wants_a_yes(sentence.lower()) or _asks(sentence.lower())
            if wanted:
                found.append([sentence])
            listing = wanted and sentence.endswith(":")
    return [" ".join(parts) for parts in found]


def offers_choice(text: str) -> bool:
    """Whether an agent's message lists options and asks which of them the person wants."""
    if "which" not in text.lower():
        return False
    options = sum(bool(_LIST_ITEM.match(line)) for line in _lines(text))
    return options > 1 and any(re.search(r"\bwhich\b", each.lower()) for each in questions(text))


def consent_answer(text: str) -> bool | None:
    """A person's answer: `True` to go ahead, `False` for no or wait, `None` for neither."""
    said = [sentence.lower() for sentence in sentences(text)]
    answer = None
    # The last plain word stands: "No, that's all. Go ahead." is a yes, "Yes. Wait!" is not.
    for sentence in said:
        if hold := _HOLD.search(sentence):
            # After a yes, "As for the lamp, hold off" is about something else.
            if not answer or _SECOND_THOUGHT.fullmatch(sentence[: hold.start()]):
                answer = False
        elif _says_yes(sentence):
            answer = True
        elif _NO.match(sentence) and not (answer and re.search("don't|do not|^no,", sentence)):
            answer = False
    # "Okay, what would that cost?" only acknowledges.
    if answer is None and said and _MILD_YES.match(said[0]) and "?" not in text:
        return True
    return answer


def sentences(text: str) -> list[str]:
    """The sentences of a message, with plain quotes and without Markdown's emphasis."""
    return [sentence for line in _lines(text) for sentence in _SENTENCE_END.split(line)]


def _lines(text: str) -> list[str]:
    plain = text.replace("\n* ", "\n- ").replace("*", "").replace("`", "")
    if not plain.isascii():
        for typographic, straight in ("’'", "‘'", '“"', '”"'):
            plain = plain.replace(typographic, straight)
    lines = [" ".join(line.split()).strip("#>_ ") for line in plain.splitlines() if line]
    return list(filter(None, lines))


def is_call(text: str) -> bool:
    """Whether a message is a tool call written out as text."""
    lower = text.lower()
    # A call stands first in the message or in a code block; prose may mention one in passing.
    blocks = (" ".join(block[:1000].split()).lstrip("`") for block in _FENCE.split(lower))
    tagged = ("<" in lower or "[" in lower) and _CALL_TAG.search(lower)
    return bool(tagged) or any(map(_CALL.match, blocks))


def _wants_a_yes(sentence: str) -> bool:
    if _CONSENT.search(sentence):
        return True
    offer = _OFFER.search(sentence)
    if not offer or _PLEASANTRY.search(sentence):
        return False
    # "Which order would you like me to cancel?" wants a fact, not a yes.
    clause = sentence[: offer.start()].rpartition(",")[2].rpartition(" or ")[2]
    return not _OPEN_QUESTION.search(clause)


def _asks(sentence: str) -> bool:
    asking = sentence.rstrip("\"') ").endswith("?") or _REQUEST.search(sentence)
    return bool(asking) and not _PLEASANTRY.search(sentence)


def _says_yes(sentence: str) -> bool:
    if _YES.search(sentence):
        return True
    found = _GO_AHEAD.search(sentence)
    if not found or _UNDECIDED.search(sentence[max(0, found.start() - 80) : found.start()]):
        return False
    return not sentence.endswith("?") or bool(re.search(r"\b(can|could) (you|we)\b", sentence))
