# Evaluates and counts a batch's records, in the order of the log.
#
# `start` makes a Request of each record that has a path, `evaluate` applies robots.txt to them, and
# `count` sets the verdicts and adds them up. Requests are first sorted, with no branch, onto a list
# for each kind (bots', violations and so on). Each list is then counted in a loop of its own, whose
# branches and loads are predictable.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

cdef enum:
    LOG_MAX_PARAMETERS = 16  # of one URL
    LOG_MAX_PART_BYTES = 128  # of a prefix or a parameter


# The rankings. An item with a host has its file's content hash in the high half of its tag.
cdef enum LogRanking:
    BY_FILE
    BY_RULE_LINE  # the line, in the low half
    BY_BROWSERS_RULE_LINE
    BY_URL
    BY_PREFIX
    BY_PARAMETER
    BY_OFFENDER  # twice the bot, plus 1 for an impostor; its text is the address
    # With one robots.txt, the hosts of served requests. With many, bots' unknown hosts, whose tag
    # is the scheme, in the high half, and the port.
    BY_HOST
    LOG_RANKING_COUNT

cdef tuple LOG_RANKINGS = (
    "file", "rule", "browsers-rule", "url", "prefix", "parameter", "offender", "host",
)


cdef struct LogCounts:
    bint is_exempt  # It cannot violate.
    int64_t[<int>LOG_DECISION_COUNT] by_decision
    int64_t violations, excused, shut_out, served, refused
    int64_t sent_bytes, robots_fetches, delay_breaches
    int64_t delay  # the longest that applied, in milliseconds
    int64_t first, last  # LOG_NO_TIME if no request was dated
    LogPeak peak
    LogHabits habits


cdef struct LogBot:
    Span name  # into `LogAggregator.kept`, as the proof's ranges are
    LogProof proof
    bint is_protected  # Its addresses are never blocked.
    bint is_tool
    LogCounts[3] counts  # by identity


# A table's rows share the text of their host, so it is seldom hashed.
cdef struct LogHost:
    Span text, name
    uint64_t key


cdef struct LogRemarks:
    int64_t undated, without_header, served
    int64_t presumed, presumed_violations  # Of bots' requests.


cdef uint8_t[<int>LOG_DECISION_COUNT] LOG_BOTS_VERDICTS = [
    SITE_UNKNOWN, SITE_UNKNOWN, URL_DISALLOWED, URL_ALLOWED, URL_ALLOWED
]


cdef inline Span log_prefix(Span path) noexcept nogil:
    """A path's first folder, or the whole of one that has none. "/en/" and "/pt-br/" add one."""
    cdef const uint8_t* end = path.text + path.length
    cdef const uint8_t* at = log_seek(path.text + 1, end, c"/")
    if at < end and (at - path.text == 3 or (at - path.text == 6 and path.text[3] in b"-_")):
        at = log_seek(at + 1, end, c"/")
    return Span(path.text, min(at + (at < end) - path.text, LOG_MAX_PART_BYTES))


@cython.final
cdef class LogAggregator:
    """The state of one run over logs. One thread uses it at a time."""

    cdef LogEvaluator evaluator
    cdef readonly LogClients clients
    cdef list kept  # the bytes that spans point into
    cdef LogIdentities identities
    cdef LogFetches fetches
    cdef bint uses_dns  # Whether any bot is verified by DNS.
    cdef int64_t since, until
    cdef int64_t first, last
    cdef int64_t[<int>LOG_VERDICT_COUNT] verdicts
    cdef LogRemarks remarks
    cdef Buffer bots  # LogBot
    cdef LogTop[<int>LOG_RANKING_COUNT] rankings
    cdef LogTop spare
    cdef LogSums[1001] statuses  # by the status, plus 1
    cdef LogHours hours
    cdef LogDelays delays
    cdef RequestList of_bots, decided, offences, delayed  # Of the current batch.

    def __cinit__(
        self, LogAgents agents not None, bint has_many_sites, LogIdentities identities not None,
        LogFetches fetches not None, int64_t since, int64_t until,
    ):
        self.evaluator, self.clients = LogEvaluator(agents, has_many_sites), LogClients()
        self.kept, self.identities, self.fetches = [], identities, fetches
        self.since, self.until = since, until
        self.first = self.last = LOG_NO_TIME

    def __dealloc__(self):
        cdef int i
        for i in range(<int>LOG_RANKING_COUNT):
            log_release_top(&self.rankings[i])
        log_release_top(&self.spare)
        log_release_delays(&self.delays)
        release(self.hours.places.slots)
        buffer_release(&self.hours.hours)
        buffer_release(&self.bots)

    cdef Span keep(self, bytes text):
        cdef bytes padded = text + bytes(LOG_PADDING)
        self.kept.append(padded)
        return Span(padded, len(text))

    cdef inline LogBot* bot(self, int32_t index) noexcept nogil:
        return <LogBot*>self.bots.data + index

    def add_bot(
        self, bytes name not None, bint obeys, bint is_protected, bint is_tool,
        bytes ranges not None, bint is_complete, int32_t dns_owner,
    ):
        cdef LogBot bot
        cdef int i
        memset(&bot, 0, sizeof(LogBot))
        bot.name, bot.is_protected, bot.is_tool = self.keep(name), is_protected, is_tool
        bot.proof = LogProof(self.keep(ranges), is_complete, dns_owner)
        self.uses_dns |= dns_owner != 0
        for i in range(3):
            bot.counts[i].is_exempt = not obeys and i != LOG_IMPERSONATED
            bot.counts[i].first = bot.counts[i].last = LOG_NO_TIME
        return buffer_append(&self.bots, &bot, sizeof(LogBot))

    def only_survey(self):
        """Gather only what a second count needs: fetches of robots.txt, and bots' habits."""
        self.evaluator.is_survey = True

    def start(self, LogBatch batch not None):
        """Make a Request of each record in the period that has a path, and count the others."""
        cdef LogRecord* record = batch.records
        cdef const LogRecord* end = record + batch.count
        cdef int64_t since = self.since, until = self.until, first = self.first, last = self.last
        cdef size_t count = 0
        with nogil:
            while record < end:
                if record.time == LOG_NO_TIME:
                    self.remarks.undated += record.verdict != LOG_UNPARSED
                elif since <= record.time < until:
                    log_widen(&first, &last, record.time)
                else:
                    record.verdict = LOG_OUTSIDE_PERIOD
                if record.verdict == LOG_NOT_A_BOT:
                    self.evaluator.add(count, record)
                    count += 1
                else:
                    self.verdicts[record.verdict] += 1
                record += 1
        self.first, self.last = first, last
        self.evaluator.start(batch, count)

    def evaluate(self, resolver, IndexSearcher searcher not None):
        """Evaluate the requests. Call it until it returns `Completion.DONE`."""
        return self.evaluator.evaluate(searcher, resolver)

    def count(self):
        cdef Request* requests = self.evaluator.requests
        cdef int32_t i, count = self.evaluator.count
        cdef int status = 0
        cdef LogHost latest = LogHost(Span(NULL, 0), Span(NULL, 0), 0)
        self.evaluator.count = self.evaluator.waiting_count = 0
        if <size_t>self.evaluator.bots_needed > self.bots.size // sizeof(LogBot):
            raise IndexError("no such bot")
        for i in range(count if self.uses_dns else 0):
            if requests[i].record.bot >= 0 and self.bot(requests[i].record.bot).proof.dns_owner:
                self.identities.want(requests[i].record)
        self.identities.ask()
        with nogil:
            for i in range(count if count and self.evaluator.batch.with_host else 0):
                rf_prefetch(&requests[min(i + LOG_AHEAD, count - 1)].record.host)
                status |= self.count_host(&requests[i], &latest)
            status = status or self.count_all(requests, count) or self.count_bots()
            if not (status or self.evaluator.is_survey):
                status = (
                    self.clients.make_room() or self.clients.locate(requests, count)
                    or self.clients.count_browsers()
                    or self.count_rules() or self.count_offences() or self.count_delays()
                )
        check_memory(status)

    cdef int count_all(self, Request* request, size_t count) noexcept nogil:
        """Update the counts that bots and browsers share, and put each request on its lists."""
        cdef const Request* end = request + count
        cdef const LogRecord* record
        cdef LogHour* hour = NULL
        cdef size_t bots = 0, decided = 0, without_header = 0, served = 0
        cdef bint is_bot
        while request < end:
            record = request.record
            is_bot = record.bot >= 0
            bots = log_list_if(&self.of_bots, bots, request, is_bot)
            decided = log_list_if(&self.decided, decided, request, record.rule_line != 0)
            without_header += record.agent_hash == 0
            served += log_is_served(record.status) | (record.status < 0)
            if rf_unlikely(record.is_robots_txt) and self.count_fetch(request) < 0:
                return NO_MEMORY
            if record.time != LOG_NO_TIME:
                hour = log_hour(&self.hours, record.time)
                if hour == NULL:
                    return NO_MEMORY
                hour.minutes[is_bot][<uint32_t>(record.time - hour.start) // LOG_MINUTE_MS] += 1
                hour.browsers_disallowed += (request.decision == DECIDED_DISALLOW) & (not is_bot)
            request += 1
        log_end_list(&self.of_bots, bots)
        log_end_list(&self.decided, decided)
        self.remarks.without_header += without_header
        self.remarks.served += served
        self.verdicts[<int>LOG_NOT_A_BOT] += count - bots
        return 0

    cdef inline int count_host(self, Request* request, LogHost* latest) noexcept nogil:
        cdef const LogRecord* record = request.record
        cdef Span host = record.host
        cdef uint64_t key, tag = 0
        if host.length == 0:
            return 0
        if self.evaluator.has_many_sites:
            request.site = request.host_hash
            if request.decision != DECIDED_NO_SITE or record.bot < 0:
                return 0
            tag = <uint64_t>record.scheme << 32 | record.port
            key = log_key(hash_ignoring_case(host), tag)
        else:
            if host.text != latest.text.text or host.length != latest.text.length:
                latest.text, latest.name = host, log_host_name(host)
                latest.key = hash_ignoring_case(latest.name)
            host = latest.name
            request.site = key = latest.key
            if not (log_is_served(record.status) or record.status < 0):
                return 0
        return log_count_item(
            &self.rankings[<int>BY_HOST], &self.spare, key, tag, Span(NULL, 0), host, record
        )

    cdef int count_fetch(self, const Request* request) noexcept nogil:
        cdef const LogRecord* record = request.record
        cdef bint is_unknown = self.evaluator.has_many_sites and request.decision == DECIDED_NO_SITE
        if is_unknown or not log_is_read(record):
            return 0
        return self.fetches.add(
            request.site, log_host_name(record.host), record,
            record.bot >= 0 and not self.bot(record.bot).counts[<int>LOG_CLAIMED].is_exempt,
        )

    cdef inline int rank(
        self, LogRanking ranking, uint64_t key, uint64_t tag, const Request* request, Span text
    ) noexcept nogil:
        return log_count_item(
            &self.rankings[<int>ranking], &self.spare, key, tag, request.host, text, request.record
        )

    cdef inline int rank_in_file(
        self, LogRanking ranking, const Request* request, int32_t line
    ) noexcept nogil:
        cdef uint64_t tag = <uint64_t>request.content_hash << 32 | line
        return self.rank(ranking, log_key(request.host_hash, tag), tag, request, Span(NULL, 0))

    cdef int count_bots(self) noexcept nogil:
        """Give bots' requests their verdicts, count them, and list the offences."""
        cdef Request* request
        cdef LogRecord* record
        cdef const LogBot* bot
        cdef LogCounts* counts
        cdef LogHour* hour
        cdef size_t i, decision, offences = 0, delayed = 0
        cdef bint is_impostor, is_violation, is_bound, is_shut_out
        cdef LogTimeline* excuse
        cdef int status = 0
        for i in range(self.of_bots.count):
            request = log_request_ahead(&self.of_bots.items[i], 0)
            record, decision, bot = request.record, request.decision, self.bot(request.record.bot)
            if bot.proof.ranges.length or bot.proof.dns_owner:
                record.identity = self.identities.of(record, &bot.proof)
            counts = <LogCounts*>&bot.counts[record.identity]
            is_impostor = record.identity == LOG_IMPERSONATED
            is_bound = is_shut_out = False
            if (decision == DECIDED_DISALLOW) | (request.delay != 0) > counts.is_exempt:
                is_bound = (record.traits & (LOG_IS_READ | LOG_HAS_USER) == LOG_IS_READ) & (
                    not record.is_robots_txt
                )
            if is_bound:
                excuse = self.fetches.excuse(request.site, record.bot, record.time)
                is_bound = excuse == NULL
                status |= self.fetches.remember(request.site, record.bot, record.time, excuse)
                if excuse and decision == DECIDED_DISALLOW:
                    is_shut_out = log_is_refused(record.status) and (
                        self.fetches.was_refused(request.site, record.bot)
                    )
                    excuse.excused += 1
                    counts.excused += 1
                    counts.shut_out += is_shut_out
            is_violation = is_bound & (decision == DECIDED_DISALLOW)
            record.is_violation, record.verdict = is_violation, LOG_BOTS_VERDICTS[decision]
            counts.by_decision[decision] += 1
            counts.violations += is_violation
            counts.served += log_is_served(record.status) & (not record.is_robots_txt)
            counts.refused += log_is_refused(record.status) & (not record.is_robots_txt)
            counts.sent_bytes += max(record.sent_bytes, 0)
            log_count_habits(&counts.habits, record)
            log_add(&self.statuses[record.status + 1], record)
            if rf_unlikely(request.is_presumed | record.is_robots_txt):
                counts.robots_fetches += record.is_robots_txt
                self.remarks.presumed += request.is_presumed
                self.remarks.presumed_violations += request.is_presumed & is_violation
            offences = log_list_if(
                &self.offences, offences, request, is_violation | is_impostor | is_shut_out
            )
            counts.delay = max(counts.delay, request.delay)
            record.traits |= (
                bot.is_tool * LOG_IS_TOOL | (bot.is_protected > is_impostor) * LOG_IS_PROTECTED
            )
            if record.time != LOG_NO_TIME:
                hour = log_hour(&self.hours, record.time)
                if hour == NULL:
                    return NO_MEMORY
                log_add(&hour.bots, record)
                log_widen(&counts.first, &counts.last, record.time)
                log_count_peak(&counts.peak, <uint64_t>record.time // LOG_MINUTE_MS)
                delayed = log_list_if(
                    &self.delayed, delayed, request, is_bound & (request.delay != 0)
                )
            if decision >= DECIDED_DISALLOW:
                status |= self.rank_in_file(BY_FILE, request, 0)
        log_end_list(&self.offences, offences)
        log_end_list(&self.delayed, delayed)
        return status

    cdef int count_rules(self) noexcept nogil:
        cdef const Request* request
        cdef size_t i
        cdef int status = 0
        for i in range(self.decided.count):
            request = log_request_ahead(&self.decided.items[i], 0)
            status |= self.rank_in_file(
                <LogRanking>rf_if_below(request.record.bot, 0, BY_BROWSERS_RULE_LINE, BY_RULE_LINE),
                request, request.record.rule_line,
            )
        return status

    cdef int count_offences(self) noexcept nogil:
        """A pipeline: prefetch the target and client, then the rankings' slots, then count."""
        cdef const Request* request
        cdef uint64_t[LOG_RING] url_keys
        cdef size_t i, count = self.offences.count
        cdef int status = 0
        for i in range(count + LOG_AHEAD // 2):
            if i < count:
                request = log_request_ahead(&self.offences.items[i], LOG_AHEAD // 2)
                rf_prefetch(request.record.target.text)
                log_prefetch_client(request.client, 2)
                request = self.offences.items[i]
                url_keys[i % LOG_RING] = log_text_key(request, request.record.target)
                log_prefetch_item(&self.rankings[<int>BY_URL], url_keys[i % LOG_RING])
                if request.client:
                    log_prefetch_item(&self.rankings[<int>BY_OFFENDER], log_offender_key(request))
            if i < LOG_AHEAD // 2:
                continue
            request = self.offences.items[i - LOG_AHEAD // 2]
            if request.record.is_violation:
                status |= self.rank_violation(request, url_keys[(i - LOG_AHEAD // 2) % LOG_RING])
            if request.client:
                status |= self.rank(
                    BY_OFFENDER, log_offender_key(request), log_offender(request.record), request,
                    Span(<const uint8_t*>request.client.address, 16),
                )
        return status

    cdef int count_delays(self) noexcept nogil:
        cdef const Request* request
        cdef size_t i
        cdef int status = 0
        for i in range(self.delayed.count):
            request = log_request_ahead(&self.delayed.items[i], LOG_AHEAD)
            if log_delay(request):
                log_prefetch_interval(
                    &self.delays, log_visitor(request), request.record.time // log_delay(request)
                )
            request = self.delayed.items[i]
            if log_delay(request):
                status |= log_count_breaches(
                    &self.delays, log_visitor(request), request.record.time, log_delay(request),
                    &self.bot(request.record.bot).counts[request.record.identity].delay_breaches,
                )
        return status

    cdef int rank_violation(self, const Request* request, uint64_t url_key) noexcept nogil:
        """Count it for its URL, its path's prefix, and once for each name in its query."""
        cdef Span target = request.record.target
        cdef const uint8_t* end = target.text + target.length
        cdef const uint8_t* at = log_query(target)
        cdef uint64_t tag = <uint64_t>request.content_hash << 32
        cdef Span name = log_prefix(log_span(target.text, at))
        cdef uint64_t[LOG_MAX_PARAMETERS] keys
        cdef int i, count = 0
        cdef int status = self.rank(BY_URL, url_key, tag, request, target)
        status |= self.rank(BY_PREFIX, log_text_key(request, name), tag, request, name)
        while at < end and count < LOG_MAX_PARAMETERS:
            name = log_span(at + 1, log_seek(at + 1, end, c"&"))
            at = name.text + name.length
            name.length = min(log_seek(name.text, at, c"=") - name.text, LOG_MAX_PART_BYTES)
            if not name.length:
                continue
            keys[count], i = log_text_key(request, name), 0
            while keys[i] != keys[count]:
                i += 1
            if i == count:
                status |= self.rank(BY_PARAMETER, keys[count], tag, request, name)
                count += 1
        return status

    @property
    def headers(self):
        """Some of the User-Agent headers of each signature."""
        return list(self.evaluator.samples)

    def totals(self):
        cdef size_t i
        cdef LogCounts* counts
        cdef int identity, decision
        verdicts, remarks = list(self.verdicts), <dict>self.remarks | {"cached": 0, "too_early": 0}
        bots, statuses, shortfalls = [], [], {}
        for i in range(self.bots.size // sizeof(LogBot)):
            bots.append([])
            for identity in range(3):
                counts = &self.bot(i).counts[identity]
                bots[i].append(log_describe_counts(counts))
                remarks["cached"] += counts.by_decision[<int>DECIDED_CACHED]
                remarks["too_early"] += counts.by_decision[<int>DECIDED_TOO_EARLY]
                for decision in range(<int>LOG_DECISION_COUNT):
                    verdicts[LOG_BOTS_VERDICTS[decision]] += counts.by_decision[decision]
        for i in range(1001):
            if self.statuses[i].requests:
                statuses.append((i - 1 if i else None, *(<dict>self.statuses[i]).values()))
        for i in range(<size_t>LOG_RANKING_COUNT):
            shortfalls[LOG_RANKINGS[i]] = self.rankings[i].shortfall
        return {
            "verdicts": verdicts,
            "period": (self.first, self.last),
            "remarks": remarks,
            "bots": bots,
            "statuses": statuses,
            "hours": log_list_hours(&self.hours),
            "shortfalls": shortfalls,
        }

    def ranking(self, str name not None, size_t limit=LOG_MAX_ITEMS):
        cdef int ranking = LOG_RANKINGS.index(name)
        return log_list_items(&self.rankings[ranking], limit, ranking == BY_OFFENDER)


cdef dict log_describe_counts(const LogCounts* counts):
    cdef dict described = counts[0]
    by_decision = described.pop("by_decision")
    described["requests"] = sum(by_decision)
    described["unknown_site"] = sum(by_decision[:DECIDED_DISALLOW])
    described["disallowed"] = by_decision[<int>DECIDED_DISALLOW]
    return described


cdef inline uint64_t log_text_key(const Request* request, Span text) noexcept nogil:
    return (hash_padded(text) ^ request.host_hash) | <uint64_t>1 << 63


cdef inline int64_t log_delay(const Request* request) noexcept nogil:
    """The delay to enforce. It is rounded down to seconds if the log has no fractions."""
    return request.delay - (0 if request.record.has_fraction else request.delay % 1000)


cdef inline uint64_t log_visitor(const Request* request) noexcept nogil:
    cdef uint64_t sender = 3 * <uint64_t>request.record.bot + request.record.identity
    return hash_pair(request.host_hash + log_delay(request), sender)


cdef inline uint64_t log_offender_key(const Request* request) noexcept nogil:
    return log_key(request.client.hash, log_offender(request.record))


cdef inline uint64_t log_offender(const LogRecord* record) noexcept nogil:
    return 2 * <uint64_t>record.bot + (record.identity == LOG_IMPERSONATED)
