"""The English that the built-in reader knows: verbs by what they do, and nouns by what they name.

Words are compared by a crude stem, which need only be the same for all forms of one word:

    cancel, cancels, canceled, cancelled, cancelling, cancellation  ->  cancel

A word that is not listed here still fits a tool that has it in its name.
"""

from enum import IntEnum, auto
from functools import lru_cache


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in text.split())


IRREGULAR_PAST = _pairs(
    """sent:send resent:resend paid:pay repaid:repay made:make set:set reset:reset put:put held:hold sold:sell
    bought:buy built:build rebuilt:rebuild froze:freeze frozen:freeze unfroze:unfreeze unfrozen:unfreeze gave:give
    given:give took:take taken:take wrote:write written:write rewritten:rewrite withdrew:withdraw withdrawn:withdraw
    done:do undone:undo undid:undo ran:run run:run rerun:rerun reran:rerun shut:shut split:split left:leave
    found:find told:tell got:get gotten:get hid:hide hidden:hide spun:spin torn:tear tore:tear kept:keep cut:cut
    brought:bring lent:lend overridden:override overwritten:overwrite saw:see seen:see said:say began:begin
    begun:begin"""
)
_ROOTS = IRREGULAR_PAST | _pairs(
    """approval:approve removal:remove renewal:renew withdrawal:withdraw referral:refer reversal:reverse denial:deny
    dismissal:dismiss closure:close submission:submit subscription:subscribe prescription:prescribe
    suspension:suspend extension:extend modification:modify notification:notify verification:verify
    delivery:deliver resolution:resolve reminder:remind revocation:revoke application:apply redemption:redeem
    addition:add reduction:reduce registration:register acceptance:accept failure:fail admission:admit"""
)
_COMPOUNDS = _pairs(
    """rollback:roll_back rollout:roll_out checkin:check_in check-in:check_in signup:sign_up sign-up:sign_up
    setup:set_up topup:top_up top-up:top_up backup:back_up shutdown:shut_down handoff:hand_off payout:pay_out"""
)
_NOT_PAST = words("need speed feed seed indeed proceed succeed exceed bed red embed shed hundred")


def is_past(word: str) -> bool:
    return word in IRREGULAR_PAST or (word.endswith("ed") and word not in _NOT_PAST)


@lru_cache(2**14)
def stem(word: str) -> str:
    word = _COMPOUNDS.get(word, word)
    if "_" in word:
        verb, _, particle = word.partition("_")
        return f"{stem(verb)}_{particle}"
    if word.endswith("s") and len(word) > 3 and not word.endswith(("ss", "us")):
        word = word[:-3] + "y" if word.endswith("ies") else word[:-1]
    word = _ROOTS.get(word, word)
    if word.endswith("ied"):
        word = word[:-3] + "y"
    elif is_past(word) and word.endswith("ed"):
        word = word[:-2]
    for ending, shortest in ("ing", 3), ("ment", 3), ("ion", 4), ("e", 2), ("at", 4):
        if word.endswith(ending) and len(word) - len(ending) >= shortest:
            word = word.removesuffix(ending)
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


def past_forms(verbs: frozenset[str]) -> set[str]:
    """Every way in which these stems might be spelt in the past, and some in which none is."""
    roots = {verb.partition("_")[0] for verb in verbs if verb}
    endings = "ed", "ated", "mented", "ioned"
    regular = {
        form for root in roots for form in (f"{root}{root[-1]}ed", f"{root[:-1]}ied", *(root + e for e in endings))
    }
    return regular | {past for past in IRREGULAR_PAST if stem(past) in roots}


class Kind(IntEnum):
    MAKE = auto()
    CHANGE = auto()
    END = auto()


_FAMILIES = {
    Kind.MAKE: """
        create add make open set_up generate register file log raise enter insert record submit draft new
        create book reserve schedule arrange set_up rebook hold secure
        order place buy purchase reorder
        enroll enrol register sign_up subscribe add onboard join admit
        issue send grant give award credit apply
        send email mail message text notify forward reply respond resend alert tell inform invite remind share page
        send post deliver message
        post publish comment share upload add leave attach
        refund reimburse repay credit return pay_back
        pay transfer send wire remit settle move disburse deposit pay_out
        charge bill invoice debit collect capture
        withdraw debit take_out
        deposit credit top_up add load refuel recharge
        ship dispatch send fulfil fulfill send_out
        deploy release roll_out ship push promote publish launch live
        provision create launch spin_up allocate
        prescribe refill renew order reorder
        write save store record log append add
        request order submit file put_in apply lodge
        back_up snapshot copy clone duplicate
        install add
        report file flag
        commit push""",
    Kind.CHANGE: """
        update change modify edit amend adjust set revise correct alter switch move rename replace reassign mark save
        update change modify upgrade downgrade reschedule rebook extend increase decrease reduce lower raise
        reschedule move postpone rebook shift push change delay bring_forward
        assign reassign allocate route hand hand_over transfer give delegate
        escalate hand_off hand_over transfer forward pass refer
        reroute redirect divert change
        approve accept authorize authorise sign_off grant
        reject decline deny refuse turn_down
        close resolve solve complete finish close_out
        reopen restore reinstate recover
        freeze lock block suspend pause stop hold disable deactivate restrict
        unfreeze unlock unblock resume reactivate restore lift release reinstate unsuspend
        enable activate turn_on switch_on start
        disable deactivate turn_off switch_off stop
        restart reboot bounce recycle cycle relaunch
        roll_back revert undo reverse restore
        scale resize bump increase decrease scale_up scale_down
        reset rotate regenerate change
        renew extend prolong
        upgrade bump promote
        exchange swap replace
        merge combine squash
        tag label flag mark
        apply add redeem
        link connect attach pair
        check_in
        check_out checkout
        acknowledge ack
        mute silence snooze
        verify validate confirm""",
    Kind.END: """
        delete remove cancel erase drop withdraw purge clear wipe discard trash destroy
        cancel call_off void terminate end stop withdraw revoke discontinue abort
        revoke remove withdraw take_away disable deactivate
        terminate offboard deactivate decommission shut_down tear_down kill close
        unsubscribe opt_out remove unenroll
        archive hide
        release lift remove free clear
        waive remove clear reverse write_off forgive
        unlink disconnect detach remove unassign uninstall""",
}
_KIN: dict[str, frozenset[str]] = {}
KINDS: dict[str, set[Kind]] = {}
for _kind, _lines in _FAMILIES.items():
    for _family in map(stems, _lines.splitlines()):
        for _verb in _family:
            _KIN[_verb] = _KIN.get(_verb, frozenset()) | _family
            KINDS.setdefault(_verb, set()).add(_kind)

BROAD = {
    **dict.fromkeys(stems("create add make new insert submit post"), Kind.MAKE),
    **dict.fromkeys(stems("update change modify edit set mark save patch put upsert adjust"), Kind.CHANGE),
    **dict.fromkeys(stems("delete remove"), Kind.END),
}
"""Verbs that can stand for any other of their kind."""
GENERIC = stems(
    """do process complete finish succeed confirm finalize finalise execute perform handle sort apply make initiate
    submit put_through carry_out proceed trigger kick_off start run manage work issue place post record save accept
    arrange"""
)
"""Verbs that say that something was done, and leave it to their object to say what."""
IDLE = stems(
    """check find search look review verify see retrieve locate identify read fetch pull get list show view note
    receive understand calculate compute determine analyze analyse compare examine inspect confirm try attempt ask
    want say mention explain include expect use select choose base need require consider notice access query
    investigate gather obtain summarize summarise keep remain arrive appear seem help assist think lookup describe
    count estimate quote preview simulate prepare suggest recommend offer plan intend suppose allow permit encounter
    experience detect discover match exceed expire affect associate contact reach hear apologize reflect indicate
    specify follow miss lose happen occur unchange limit design cover entitle interest concern please provide"""
)
"""Verbs that change nothing, unless a tool is named after them."""
ADVERSE = stems("fail decline reject deny refuse block bounce error abort crash")
"""Said of an action, they mean that it was not done."""

_THINGS = """
    email mail message reply note notification confirmation receipt
    message sms text notification reminder alert dm
    meeting event appointment call session invite invitation visit slot interview calendar consultation
    reservation booking trip stay itinerary ticket room table flight
    flight leg segment cabin class
    baggage bag luggage suitcase
    passenger traveler traveller guest
    order purchase
    ticket case issue incident bug complaint task
    task todo
    customer client lead contact prospect crm
    user member account employee profile patient
    refund reimbursement credit money fund
    payment transfer transaction wire money fund bill charge
    invoice bill
    certificate voucher coupon credit discount code
    subscription plan membership
    shipment package parcel delivery pickup consignment
    prescription medication refill rx
    leave pto vacation holiday absence
    password credential passcode pin key secret token
    access permission role right
    file document doc folder attachment
    server instance host machine vm node
    service deployment app application pod release
    comment note remark
    salary pay compensation wage
    payee beneficiary recipient
    item product
    card
    address
    phone
    seat
    training course
    fee"""
_ALIKE: dict[str, frozenset[str]] = {}
for _group in map(stems, _THINGS.splitlines()):
    for _noun in _group:
        _ALIKE[_noun] = _ALIKE.get(_noun, frozenset()) | _group
THINGS = frozenset(_ALIKE)
VAGUE = stems(
    """request action operation transaction change attempt process step detail information info record entry status
    system thing one following result data tool job command try"""
)
"""Nouns that may mean whatever was just done."""


def kin_of(verbs: frozenset[str]) -> frozenset[str]:
    return verbs.union(*(_KIN.get(verb, ()) for verb in verbs))


def alike(nouns: frozenset[str]) -> frozenset[str]:
    return nouns.union(*(_ALIKE.get(noun, ()) for noun in nouns))


PREPOSITIONS = words(
    """to for of on in at from with by under as into onto via per about regarding between through over until within
    without after before during due across against using called titled named worth"""
)
DETERMINERS = words("a an the your my our his her their its this these those another each every some any no")
FUNCTION_WORDS = (
    PREPOSITIONS
    | DETERMINERS
    | words(
        """i we you he she it they me us him them that there here what which who how why and or but so if not all both
        is are was were be been being am has have had do does did will would can could should may might must also now
        just successfully everything nothing none yes ok okay please thanks thank sorry unfortunately however great
        good sure again still yet too then well either neither nor anything something back up out off new"""
    )
)
