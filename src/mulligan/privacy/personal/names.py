"""What gives a name away in the languages with spaces, and the words that only look like one."""

import re

from mulligan.privacy.personal.births import MONTHS
from mulligan.privacy.personal.letters import CAPITALISED, IN_WORD, LETTER, words

PARTICLES = words("van von vom zu der den de del della la las los le du di da das do dos y e")
ALSO_WORDS = (MONTHS | PARTICLES) | words(
    """will bill mark grant rose pat sue rob art chase drew don ray jack max frank hope joy faith
    grace dawn summer autumn sky page price rich young long short brown white black green gray grey
    amber ruby olive violet silver gold king cook baker hall hill wood stone bell park lane west
    north south east day best case cash love church miles reed ward bush field ford rice fox wolf
    an do he so to no on in or go me my be am as at is it ok oh ha hi per can man sun
    bin al el mac son low new the and jr sr guy penny carol booker mason
    klein groß gross lang lange kurz jung alt neu weiß weiss braun schwarz roth grün ernst reich
    frei frisch sauer schön stark voll recht sommer winter herbst berg stein koch kaiser könig
    rosa luz paz sol mar cruz blanco blanca moreno bueno bravo rico pilar dolores mercedes consuelo
    esperanza amparo domingo flores campos reyes torres ramos calle plaza casa salas vega luna paso
    vera cano leal franco feliz alegre serio salvador victoria gloria clara claro
    petit petite grand blanc blanche brun roux gros bon pierre marine claire juste aimé constant
    fort moulin boulanger marchand chevalier bois
    santos dias costa lima rocha leite neves branco preto pinto campo graça vitória mata nova"""
)
"""Names that are everyday words too, and so are replaced only where they read as a name."""
NOT_NAMES = words(
    """i a the and or but my your our not very so just here sorry sure ok okay yes no please thanks
    thank there again team support customer user agent assistant sir madam all everyone unknown
    none null na mr mrs ms miss dr prof first last name full is for to id on in from with it that
    this info help sales contact admin service noreply reply billing hello mail email test guest
    account member card credit gift order number gold silver regular premium wrong misspelled
    spelled incorrect
    herr herrn frau damen herren ich sie ihr ihre ihnen wir es das die ein eine mein meine und aber
    nicht bitte danke dank vielen hallo guten tschüss ja nein zusammen leute kunde kundin mitglied
    patient patientin stammkunde neukunde student studentin rentner rentnerin mieter inhaber doktor
    kundenservice kundendienst unbekannt niemand alles schluss grüße gruß euro meinung käufer
    señor señora señorita sra srta doña dra hola gracias buenas buenos adiós sí cliente usuario
    equipo todos yo usted por favor desconocido saludos euros
    monsieur madame mademoiselle mme mlle docteur bonjour bonsoir merci oui non je vous client
    équipe tous inconnu cordialement
    senhor senhora dona olá oi obrigado obrigada sim não eu você pessoal equipe tudo tchau"""
)

_NAME = rf"(?:[A-Z]\. )?{CAPITALISED}(?:['’-]{CAPITALISED})?(?!{IN_WORD}|@)"
_LINK = "v[ao]n de[rn]|van|de l(?:a|as|os)|del|d[ao]s?|di|du"
NAMES = rf"{_NAME}(?: (?:(?:{_LINK}) )?{_NAME}){{0,3}}"
_SURE_NAMES = rf"(?:(?:{_LINK}|de|von) )?{_NAME}(?: (?:(?:{_LINK}|de|von|zu) )?{_NAME}){{0,4}}"

_TITLE = (
    r"\b(?:(?:(?:Mr|Mrs|Ms|Miss|Mx|Dra?|Prof|Herrn?|Frau|Mme|Mlle|(?i:srt?a?))\.?|[MD]\.(?<!\w .\.)"
    r"|Don|(?i:señor(?:a|ita)?|senhora?|doña|dona|monsieur|madame|mademoiselle|docteur)) )+"
)
_IS_CALLED = "my name is|ich hei(?:ß|ss)e|me llamo|je m['’]appelle|me chamo|chamo-me"
_LABEL = (
    r"\b(?i:(?:my|his|her|their|first|last|full|family|sur) ?name(?: is|['’]s|\**:)"
    rf"|{_IS_CALLED}|mein (?:vor|nach)?name (?:ist|lautet)|mi nombre es|mon (?:pré)?nom est"
    r"|meu nome [ée]|auf den namen|a nombre de|mi apellido es|se llama|au nom de|s['’]appelle"
    r"|em nome de|meu sobrenome é|se chama)[ *\"']+"
)
_RELATIVE = (
    r"\b(?i:(?:my (?:wife|husband|partner|son|daughter|mother|father|sister|brother|friend"
    r"|colleague|neighbou?r)|mein(?:e[mnr]?)? (?:(?:ehe)?(?:frau|mann)|sohn|tochter|mutter|vater"
    r"|schwester|bruder|(?:partner|freund|nachbarn?)(?:in)?|kolleg(?:en?|in))"
    r"|mi (?:mujer|marido|madre|padre|pareja|(?:espos|hij|herman|amig|vecin|compañer)[ao])"
    r"|m(?:on|a) (?:femme|mari|épou(?:se|x)|fils|fille|mère|père|s(?:œ|oe)ur|frère|amie?|voisine?"
    r"|collègue)|m(?:eu|inha) (?:mulher|marido|mãe|pai|irmão?|colega|(?:espos|filh|amig|vizinh)[ao]"
    r"))(?:['’]s name is| is| heißt|,)? )"
)
_SELF = (
    r"\b(?i:I['’]m|I am|this is|call me|hier (?:ist|spricht)|soy|le (?:habla|escribe)"
    r"|je suis|moi,? c['’]est|ici|sou(?: [ao])?|aqui (?:é|fala)(?: [ao])?|fala(?: [ao])?) "
)
_GREETING = (
    r"\b(?i:hi|hello|hey|dear|thanks|thank you|good (?:morning|afternoon|evening)|hallo|moin|servus"
    r"|guten (?:morgen|tag|abend)|(?-i:Lieber?)|danke|vielen dank|hola|gracias"
    r"|buen[ao]s (?:días|tardes|noches)|estimad[ao]|bonjour|bonsoir|salut|merci|cher|chère|olá|oi"
    r"|bom dia|boa (?:tarde|noite)|obrigad[ao]|prezad[ao]|car[ao]),? "
)
_SIGN_OFF = (
    r"(?:\b(?i:(?:regards|sincerely|cheers|best|thanks|thank you|yours|danke|vielen dank|gracias"
    r"|merci|obrigad[ao])[,.!]|(?:gr(?:ü|ue|u)(?:ß|ss)(?:en?)?|mfg|lg|vg|saludos?|atentamente"
    r"|cordiale?mente?|salutations|bien à vous|atenciosamente|cumprimentos|abraços?|att)[,.!]?)\s+"
    r"|(?:^|\s)[-–—] ?)"
)
INTRODUCED = re.compile(
    rf"(?:{_TITLE}|{_LABEL})({_SURE_NAMES})|{_RELATIVE}({NAMES})"
    rf"|(?:我叫|我是|名前は) ?({NAMES})"
    rf"|(?<!{LETTER})({NAMES}) ?(?:様|さま|さん|と申します|先生|女士)"
)
SELF_INTRODUCED = re.compile(
    rf"{_SELF}({NAMES})|{_SIGN_OFF}({NAMES})\.?\s*\Z"
    rf"|(?:^|(?<=[,.!] ))({NAMES}) (?:here\b|speaking\b|hier[,.!]|à l['’]appareil|falando\b)"
    # German has a capital for every noun, so there a name must end its clause.
    rf"|\b[Ii]ch bin (?:der |die )?({NAMES})(?=[,.!]| und | aus |$)"
    rf"|\b(?i:{_IS_CALLED}) ([a-zß-ÿ]+(?: [a-zß-ÿ]+(?=[,.]| (?:and|und|y|et|e) |$))?)"
)
GREETED = re.compile(rf"{_GREETING}({NAMES})(?:[,.]| ?!)")
BEFORE_A_NAME = re.compile(rf"(?:{_TITLE}|{_LABEL}|{_RELATIVE}|{_SELF}|{_GREETING}|{_SIGN_OFF})\Z")
HANDLE = re.compile(
    rf"(?<!{IN_WORD})(?<![.-])({LETTER}{{2,}})[_.]({LETTER}{{2,}})[_.]?\d{{2,}}(?!{IN_WORD}|@)"
)

_TWO_NAMES = re.compile(r"(?<=[a-zß-ÿ,] )([A-ZÀ-Ý][a-zß-ÿ]+) ([A-ZÀ-Ý][a-zß-ÿ]+)\b(?! [A-Z][a-z])")
_GERMAN = re.compile(
    r"\b(?:de[rmn]|die|auf|und|ich|nicht|ist|Sie|Ihre?|für|bitte|hat|dass|eine?)\b"
)


def is_written_as_a_name(text: str) -> bool:
    """For a field such as `customer`, which may hold an id or a role."""
    each = [word for word in text.split() if word not in PARTICLES and not word.endswith(".")]
    has_capitals = bool(each) and all(re.match(CAPITALISED, word) for word in each)
    return has_capitals and not re.search(r"[\d_:/?!]", text)


def without_title(name: str) -> str:
    return re.sub(rf"^{_TITLE}(?:[a-z]+\. )*", "", name)


def two_names(text: str) -> list[tuple[str, str]]:
    """Two capitalised words in mid-sentence, except in German, where either may be a noun."""
    pairs = [(first.lower(), last.lower()) for first, last in _TWO_NAMES.findall(text)]
    return [] if pairs and _GERMAN.search(text) else pairs
