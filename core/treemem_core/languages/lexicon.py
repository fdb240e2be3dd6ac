"""Lists of English and Chinese words that the other modules treat specially."""

# Words that say nothing about a text's subject.
STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are as at be because been before being both but by can could d
    did didn do does doesn doing don during each for from had has have having he her here hers him his how i
    if in into is isn it its just ll m me more most my no nor not of off on once only or other our out over
    own re s she should so some such t than that the their them then there these they this those through to
    too under until up ve very was wasn we were what when where which while who whom whose why will with
    would you your
    didnt doesnt dont hes hows im isnt ive shes thats theres theyre wasnt whats whens wheres whos youre
    的 了 是 我 你 您 他 她 它 我们 你们 他们 她们 咱们 在 和 也 都 就 很 吗 呢 吧 啊 呀 哦 嗯 着 过 得 地
    把 被 与 及 或 而 但 但是 因为 所以 如果 还 又 有 不 没有 会 要 可以 一个 这 那 这个 那个 这些 那些
    什么 怎么 怎么样 怎样 如何 为什么 哪 哪里 哪儿 哪个 哪些 谁 多少 请问
    """.split()  # noqa: SIM905
)

# Maps each form that a stemmer cannot reduce, such as "went", to its base word. Forms with a second
# common meaning, such as "left", are omitted.
IRREGULAR_FORMS = {
    form: word
    for word, *forms in map(
        str.split,
        """
        become became, begin began begun, break broke broken, bring brought, build built, buy bought,
        catch caught, choose chose chosen, come came, draw drew drawn, drink drank, drive drove driven,
        eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown,
        forget forgot forgotten, get got gotten, give gave given, go went gone goes, grow grew grown,
        hear heard, hide hid hidden, hold held, keep kept, know knew known, learn learnt, lend lent,
        lose lost, make made, meet met, pay paid, ride rode ridden, run ran, say said, see saw seen,
        sell sold, send sent, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent,
        stand stood, steal stole stolen, swim swam swum, take took taken, teach taught, tell told,
        think thought, throw threw thrown, understand understood, wake woke, wear wore worn, win won,
        write wrote written, child children, foot feet, man men, mouse mice, tooth teeth, woman women
        """.split(","),  # noqa: SIM905
    )
    for form in forms
}
