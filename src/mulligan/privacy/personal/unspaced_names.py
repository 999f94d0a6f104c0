"""Japanese and Chinese names, which no space marks off from the words around them."""

import re
from collections.abc import Iterable, Iterator

from mulligan.privacy.personal.letters import HAN, HIRAGANA, KATAKANA, UNSPACED, Span, any_of, words

# Common family names. Those that are mostly other words (和, 向, 于, 都) would flag ordinary text.
CHINESE_SURNAMES = frozenset(
    "王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何高林罗羅郑鄭梁谢謝宋唐许許韩韓冯馮邓鄧曹彭"
    "曾肖蕭萧田董袁潘蒋蔣蔡余杜叶葉程苏蘇魏吕呂丁任沈姚卢盧姜崔钟鍾谭譚陆陸汪范金石廖贾賈夏韦韋傅方"
    "白邹鄒孟熊秦邱江尹薛闫段雷侯龙龍史陶黎贺賀顾顧毛郝龚邵万钱錢严嚴覃武戴莫孔汤湯温康施洪赖賴莊庄"
)
_COMPOUND_SURNAMES = words("欧阳 歐陽 司马 司馬 上官 诸葛 諸葛 司徒 皇甫 慕容 夏侯 令狐")
_JAPANESE_SURNAMES = words(
    """佐藤 鈴木 高橋 田中 伊藤 渡辺 渡邊 渡部 山本 中村 小林 加藤 吉田 山田 佐々木 山口 松本 井上
    木村 斎藤 斉藤 齋藤 清水 山崎 池田 橋本 阿部 石川 山下 中島 石井 小川 前田 岡田 長谷川 藤田 後藤
    近藤 村上 遠藤 青木 坂本 福田 太田 西村 藤井 金子 岡本 藤原 中野 三浦 原田 中川 松田 竹内 小野
    田村 中山 和田 石田 森田 上田 内田 柴田 酒井 宮崎 横山 高木 安藤 宮本 大野 小島 谷口 今井 工藤
    高田 増田 丸山 杉山 村田 大塚 新井 小山 平野 藤本 河野 上野 野口 武田 松井 千葉 岩崎 菅原 木下
    久保 佐野 野村 松尾 市川 菊地 菊池 杉本 古川 大西 島田 水野 桜井 高野 吉川 山内 西田 飯田 西川
    小松 北村 安田 五十嵐 川口 平田 中田 久保田 服部 岩田 土屋 川崎 福島 本田 樋口 秋山 田口 永井
    山中 中西 吉村 川上 石原 大橋 松岡 馬場 浜田 森本 星野 矢野 浅野 大久保 松下 吉岡 小池 野田"""
)
_SHORT_JAPANESE_SURNAMES = "林森原関堀辻岡"
_ALSO_WORDS = words(
    """方便 方法 方式 方面 方案 方向 高兴 高峰 高级 高速 高度 马上 馬上 周末 周到 周围 黄金 黃金
    黄色 白天 白金 金额 金額 金卡 程序 程度 任何 任务 何时 何時 许多 許多 许可 余额 段落 严重 嚴重
    万一 谢谢 謝謝 温度 施工 顾客 顧客 顾问 钱包 曾经 曾經 毛病 文明 光明 建设 胜利 成功 国庆 平安
    健康 希望 未来 大地 太陽 勇気 真実 正直 一生 明日 和平 平和 自由 学生 会员 本人"""
)
_ROLES = (
    "(?:客|皆|奥|同|仕|多|模|異|各|神|王|殿|旦那|主人|家族|本人|苦労|馳走|愁傷|世話|母|父|兄|姉|弟"
    "|妹|娘|嬢|息子|孫|赤|者|員|社|屋|店|局|院|師|士|長|主|医|便|運輸|担当|業|手|名|人|先|用|一方"
    "|法人|大家|子|運転手|[個个]人|男性|女性|未定|不明|匿名|未知|一般|ユーザー?|ゲスト|スタッフ|オペレーター?|ドライバー|メーカー"
    "|ショップ|オーナー|サポート|システム|客[户戶]|用[户戶]|[会會][员員]|公司|系统)"
)
_A_ROLE = re.compile(rf"お?{_ROLES}様?|.+(?:[者員社屋店局院師便]|運輸|担当|公司|客)")

_H = f"[{HAN}]"
_FOREIGN = f"[{KATAKANA}]{{2,12}}(?:[・ ][{KATAKANA}]{{1,12}}){{0,3}}"
_GIVEN = f"(?:{_H}{{1,3}}|[{KATAKANA}]{{2,4}}|(?![はがのもとで])[{HIRAGANA}]{{2,3}}?)"
_JAPANESE = f"(?<![{HAN}{KATAKANA}])(?:{_H}{{1,5}}+(?: {_H}{{1,3}})?|{_FOREIGN})"
_LISTED = f"(?:{any_of(_JAPANESE_SURNAMES)})(?![県市区町駅店])"
_HONORIFIC = "様(?![々子式])|さま(?!ざま)|さん|くん|ちゃん|殿|氏(?!名)"
_SAYS_SO = "と申します|と言います|といいます"
_COMMON = f"(?!{any_of(_ALSO_WORDS)})"
_SURNAME = f"{_COMMON}(?!(?<=[谢謝感])[谢謝])(?:{any_of(_COMPOUND_SURNAMES | CHINESE_SURNAMES)})"
_GRAMMAR = "的是了位这這那您你我他她请請给給和与與好在吗嗎呢吧啊就也都要想说說一二三四五六个個"
_OF_A_NAME = f"(?![{_GRAMMAR}]){_H}"
_CHINESE = f"{_SURNAME}(?:{_OF_A_NAME}){{1,2}}"
_TITLE = "先生|女士|小姐|太太"
_RANK = "老[师師]|[医醫]生|[经經]理|[师師]傅|阿姨|同[学學]|[总總](?![额額价價计計共数數是部结])"
_ENDS = f"(?!{_H})"
_CUES = [
    f"({_LISTED}(?: ?{_GIVEN})?)(?= ?(?:{_HONORIFIC}|先生|{_SAYS_SO}|です|でございます|名義))",
    f"({_JAPANESE})(?= ?(?:{_HONORIFIC}|{_SAYS_SO}))",
    f"(?:^|(?<=[、。はの ]))([{_SHORT_JAPANESE_SURNAMES}](?: {_GIVEN})?"
    f"|{_H}{{1,3}} {_H}{{1,3}})です",
    f"(?:名前|氏名|名義|苗字)は、?({_JAPANESE})",
    f"(?:妻|夫|娘|息子|母|父|姉|妹|兄|弟|友人|同僚)の({_LISTED}{_H}{{0,3}}|{_H}{{1,2}}[子美郎太])",
    f"担当の({_LISTED})",
    rf"[。!\n]\s*({_LISTED}(?: ?{_H}{{1,3}})?)\s*\Z",
    f"({_SURNAME})(?=(?:{_RANK}))|({_SURNAME}(?:{_OF_A_NAME}){{0,2}}?)(?= ?(?:{_TITLE}))",
    f"(?:我|免贵)姓({any_of(_COMPOUND_SURNAMES)}|{_H})",
    "(?:我叫|名叫|(?:名字|姓名|[户戶]名|收件人|收[货貨]人|联系人|聯絡人)[是叫为為]?)"
    f"[: ]{{0,2}}({_CHINESE})",
    "(?:我是|[亲親][爱愛]的|尊敬的|妻子|丈夫|老婆|老公|儿子|兒子|女儿|女兒|妈妈|爸爸|朋友|同事)"
    f"叫?({_CHINESE}){_ENDS}",
    f"(?<!{_H})({_CHINESE})(?=,?[您你]好|收{_ENDS})",
    rf"(?:谢谢|謝謝|敬礼|敬禮|祝好)[,。!\s]+({_CHINESE})\s*\Z",
]
_PATTERNS = [re.compile(cue) for cue in _CUES]
_AFTER_A_NAME = re.compile(
    f" ?(?:{_HONORIFIC}|{_SAYS_SO}|{_TITLE}|{_RANK}|です|でございます|名義|,?[您你]好)"
)
_BEFORE_A_NAME = re.compile(r"(?:姓|我叫|叫我|名前は|(?<![大多很太最从])[小老])\Z")
_RUN = re.compile(f"[{UNSPACED}]+")
WHOLE_NAME = re.compile(f"{_H}{{1,5}}(?: ?{_GIVEN})?(?: ?(?:様|さん|{_TITLE}))?|{_FOREIGN}")


def introduced(text: str) -> Iterator[str]:
    """The names that an honorific, a title, an introduction or a sign-off gives away."""
    for pattern in _PATTERNS:
        for match in pattern.finditer(text):
            name = match[match.lastindex or 0]
            is_titled = name in CHINESE_SURNAMES and not text.startswith("様", match.end())
            if is_titled or not is_role(name):
                yield name


def is_role(name: str) -> bool:
    return name in _ALSO_WORDS or bool(_A_ROLE.fullmatch(name))


def parts(name: str) -> set[str]:
    """The name's family and given parts. Where no space shows them, the likeliest split does."""
    runs = _RUN.findall(re.sub(f"(?<=.)(?:様|さん|殿|{_TITLE})$", "", name))
    if len(runs) != 1 or not re.match(_H, whole := runs[0]):
        return set(runs)
    listed = (n for n in (3, 2) if whole[:n] in _JAPANESE_SURNAMES | _COMPOUND_SURNAMES)
    is_short = len(whole) < 4 and (
        whole[0] in CHINESE_SURNAMES or whole[0] in _SHORT_JAPANESE_SURNAMES
    )
    at = next(listed, 1 if is_short else 3 if re.fullmatch(f"{_H}{{5,}}", whole) else 2)
    return {whole, whole[:at], whole[at:]} - {""}


class UnspacedNames:
    """Finds the known names in a text."""

    def __init__(self, names: Iterable[str]) -> None:
        known = {each for name in names if _RUN.fullmatch(name) for each in _in_both_kana(name)}
        longest_first = sorted(known, key=lambda name: (-len(name), name))
        self.pattern = re.compile("|".join(map(_bounded, longest_first)) or "(?!)")

    def spans(self, text: str, *, is_name: bool) -> Iterator[Span]:
        """One character, or a common word, is a name only beside a title or the rest of it."""
        found = [match.span() for match in self.pattern.finditer(text)]
        for index, (start, end) in enumerate(found):
            name = text[start:end]
            is_doubtful = (
                len(name) == 1 or name in _ALSO_WORDS or re.fullmatch(f"[{HIRAGANA}]{{2}}", name)
            )
            beside = found[max(0, index - 1) : index] + found[index + 1 : index + 2]
            if (
                is_name
                or (not is_doubtful and not re.match("[県市区町駅]", text[end : end + 1]))
                or any(_one_name(text, (start, end), other) for other in beside)
                or _stands_as_name(text, start, end)
            ):
                yield start, end


def _one_name(text: str, one: Span, other: Span) -> bool:
    first, second = sorted([one, other])
    differ = text[slice(*one)] != text[slice(*other)]
    return differ and text[first[1] : second[0]] in ("", " ", "・")


def _stands_as_name(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 4) : start], _AFTER_A_NAME.match(text, end)
    if after:  # Japanese writes 森林です for a forest. Chinese has no such edge to go by.
        is_japanese = re.search(f"[{HIRAGANA}様]", after[0])
        return not (is_japanese and re.match(_H, before[-1:]))
    if text.strip() == text[start:end]:
        return True
    is_word = text[start : end + 1] in _ALSO_WORDS
    return bool(_BEFORE_A_NAME.search(before)) and not is_word


def _in_both_kana(name: str) -> set[str]:
    """A form asks for a reading in katakana, which its owner may write in hiragana."""
    if len(name) < 3 or not re.fullmatch("[\u30a1-\u30f6]+", name):
        return {name}
    return {name, "".join(chr(ord(each) - 0x60) for each in name)}


def _bounded(name: str) -> str:
    """A word in katakana ends where the katakana do."""
    is_katakana = re.fullmatch(f"[{KATAKANA}]+", name) and len(name) < 4
    return f"(?<![{KATAKANA}]){name}(?![{KATAKANA}])" if is_katakana else name
