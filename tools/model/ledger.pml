/*
 * A model of the ledger: head, base, fence, unsure writes and mailbox.
 * docs/architecture.md describes the protocol, and "make model" checks it.
 *
 * There is one job with TICKS ticks, one removed job that a leader may forget,
 * one shard, and one request, which pauses the job. The election is left out:
 * each replica may begin a term at any time, and a deposed one goes on until it
 * finds out. A replica that leads again keeps nothing, so it counts as a further
 * one. A crash is a replica that takes no more steps, which every search includes.
 * Only a leader writes entries. The request's sender writes the mailbox and, if it may, nudges the
 * leader by a write of the head that changes no entry.
 * Each WITHOUT_ macro takes one safeguard out.
 */

#ifndef REPLICAS
#define REPLICAS 2
#endif
#ifndef COPIES
#define COPIES 1 /* to the base, by each replica */
#endif
#ifndef TICKS
#define TICKS 2
#endif
#ifndef WRITES
#define WRITES 4 /* of the head, in each term */
#endif
#ifndef FAULTS
#define FAULTS 1 /* writes that land with no reply */
#endif
#ifndef FORGET
#define FORGET 0
#endif
#ifndef REQUESTS
#define REQUESTS 1
#endif
#ifndef WITHDRAWALS
#define WITHDRAWALS 0
#endif

/* The entries of both jobs. */
typedef Entries {
	byte mark;    /* every tick up to this one is claimed or counted */
	byte counted;
	bit claimed;
	byte applied; /* how often the request was applied; the job is paused if at all */
	bit forgotten /* the removed job has no entry */
}

typedef Head {
	byte version;
	byte term;
	byte sequence;
	bit recent;    /* the head has the job's entry, in entries */
	bit tombstone; /* the head says that the removed job has no entry */
	Entries entries;
	byte stamp;    /* the shard must be at least this new */
	bit answered;  /* the request is applied, or refused because it was withdrawn */
	bit nudged;    /* the sender has written the head */
	bit released
}

typedef Shard {
	byte version;
	byte stamp;
	Entries entries
}

#define STAMP(term, sequence) ((term) * 16 + (sequence))

/* These are macros, since an inline cannot pass a field of its parameter on to another. */
#define copyJob(to, from) to.mark = from.mark; to.counted = from.counted; to.claimed = from.claimed; to.applied = from.applied
#define copyEntries(to, from) copyJob(to, from); to.forgotten = from.forgotten
#define copyHead(to, from) \
	to.version = from.version; to.term = from.term; to.sequence = from.sequence; \
	to.recent = from.recent; to.tombstone = from.tombstone; to.stamp = from.stamp; \
	to.answered = from.answered; to.nudged = from.nudged; to.released = from.released; copyEntries(to.entries, from.entries)
#define clearEntries(e) e.mark = 0; e.counted = 0; e.claimed = 0; e.applied = 0; e.forgotten = 0
#define clearHead(h) \
	h.version = 0; h.term = 0; h.sequence = 0; h.recent = 0; h.tombstone = 0; h.stamp = 0; \
	h.answered = 0; h.nudged = 0; h.released = 0; clearEntries(h.entries)

/* What a reader makes of a head, and of the shard as it is now. The head wins. */
inline assemble(into, h) {
	copyEntries(into, shard.entries);
	if
	:: h.recent -> copyJob(into, h.entries)
	:: else
	fi;
	into.forgotten = into.forgotten || h.tombstone
}

/* The backend. A failover of the database puts durable back in the place of head. */
Head head, durable;
Shard shard;
byte versions;
byte faults;
byte campaigns; /* the replicas are alike, so they begin in turn */
byte letter;    /* what the mailbox holds: 0, or one of these */
#define POSTED 1
#define WITHDRAWN 2 /* the request, and a later letter that takes it back */
byte expired;   /* this many of the replicas are past their terms' deadlines */

/* What has happened, for the assertions. */
byte started;        /* the newest tick that has started */
byte granted;        /* the newest term that was granted */
bit forgetCounts;    /* a write that forgets the removed job was acknowledged */
bit requestReturned; /* the sender's call has returned with success */
bit refusalReturned; /* it has returned a refusal of its own */

/* What each leader shares with its copier. */
Entries acknowledged[REPLICAS];
byte acknowledgedStamp[REPLICAS]; /* 0 while it may not copy */
byte copiedStamp[REPLICAS];

mtype = { Acknowledged, NoReply, Conflict };

/* The compare-and-swap of the head. next.version is the version that it names. */
inline swapHead(next, result) {
	if
	:: head.version != next.version -> result = Conflict
	:: else ->
		copyHead(head, next);
		versions++;
		head.version = versions;
		if
		:: copyHead(durable, head); next.version = head.version; result = Acknowledged
		:: faults < FAULTS -> faults++; result = NoReply
		fi
	fi
}

active proctype failover() {
end:
	do
	:: d_step { head.version != durable.version -> copyHead(head, durable) }
	od
}

#define listing (loaded > reported -> loaded : reported)
#define mayClaim (!state.claimed && state.mark < TICKS && !state.applied)
#define mayForget (FORGET && !state.forgotten)
/* A term's first write, a request, an answer to drop or a copy to name is reason enough for a write. */
#define hasOtherNews (sequence == 0 || listing || answer || copiedStamp[me] > known.stamp)

proctype leader(byte me) {
	Head known;    /* the head as last seen */
	Head next;     /* what the write in flight makes of it */
	Head sent;     /* what the next try sends */
	Entries state; /* what the loop plans on */
	byte term, sequence;
	byte readAt;   /* the stamp at the last read */
	byte jobChanged, forgetChanged; /* stamps of changes that the base may lack, or 0 */
	byte reported; /* the watch's last report of the mailbox, which may be stale */
	byte loaded;   /* what a read of the mailbox has shown, until its answer counts */
	bit mustRecheck; /* the leader has seen a nudge, and has not read the mailbox since */
	bit removed, reopened; /* the letter's removal was acknowledged; a watch has begun since */
	bit wasOtherNews, answer, answerCounts, applies, claims, claimsAfterPause;
	mtype result;

	atomic { campaigns == me -> campaigns++; copyHead(known, head); known.term++; known.sequence = 0; known.released = 0; term = known.term }

	/* The fence. One with no reply is given up. */
	atomic {
		swapHead(known, result);
		if
		:: result == Acknowledged ->
			assert(term > granted); /* P5 */
			granted = term
		:: else -> goto deposed
		fi
	}

read:
	atomic {
		assert(shard.stamp >= known.stamp); /* the base is damaged */
		assemble(state, known);
		readAt = STAMP(term, sequence);
		answer = known.answered;
		answerCounts = 0;
		jobChanged = known.recent;
		forgetChanged = known.tombstone;
		acknowledgedStamp[me] = 0;
#ifdef WITHOUT_COPYING_ONLY_ACKNOWLEDGED
		copyEntries(acknowledged[me], state);
		acknowledgedStamp[me] = STAMP(term, sequence + 1)
#endif
	}
#ifndef WITHOUT_FIRST_LISTING
	loaded = letter;
#endif

loop:
	if
	:: atomic { reported != letter -> reported = letter; goto loop }
#ifdef WITHOUT_KEEPING_WHAT_WAS_READ
	:: atomic { loaded > reported -> loaded = 0; goto loop } /* a report that was on its way replaces the listing */
#endif
	/* The watch on the head shows the nudge, so the next write will not conflict. */
	:: atomic {
		head.term == term && head.sequence == known.sequence && head.nudged && !known.nudged ->
		copyHead(known, head);
#ifndef WITHOUT_NOTING_THE_NUDGE
		mustRecheck = 1;
#endif
		goto loop
	   }
	:: atomic { REQUESTS && !state.claimed -> known.released = 1; swapHead(known, result); goto deposed }
	:: atomic { answerCounts && !removed -> letter = 0; removed = 1; goto loop }
#ifdef WITHOUT_REMOVING_LAST
	:: atomic { listing && letter -> letter = 0; goto loop }
#endif
	:: atomic { removed && !reopened -> reported = letter; reopened = 1; goto loop }
	:: atomic {
		sequence < WRITES && (state.claimed || mayClaim || mayForget || hasOtherNews) ->
		wasOtherNews = hasOtherNews;
		sequence++;
		/* Requests come before plans. */
		if
#ifdef WITHOUT_ANSWERS
		:: listing ->
#else
		:: listing && !answer ->
#endif
			applies = listing == POSTED;
			state.applied = state.applied + applies; answer = 1; jobChanged = STAMP(term, sequence)
#ifdef WITHOUT_NEW_WATCH
		:: answer && removed ->
#else
		:: answer && reopened && !listing ->
#endif
			answer = 0; answerCounts = 0; removed = 0; reopened = 0
		:: else
		fi;
		if
		:: state.claimed -> state.claimed = 0; state.counted++; jobChanged = STAMP(term, sequence)
		:: mayClaim ->
			state.mark++; state.claimed = 1; claims = 1; jobChanged = STAMP(term, sequence)
		:: mayForget -> state.forgotten = 1; forgetChanged = STAMP(term, sequence)
		:: wasOtherNews || !(state.claimed || mayClaim || mayForget)
		fi;

		/* The head leaves out what a copy of this term has put in the base. */
		copyHead(next, known);
		next.sequence = sequence;
		next.answered = answer;
		if
		:: copiedStamp[me] / 16 == term && copiedStamp[me] > readAt ->
			next.stamp = copiedStamp[me];
			jobChanged = (jobChanged > next.stamp -> jobChanged : 0);
			forgetChanged = (forgetChanged > next.stamp -> forgetChanged : 0)
		:: else
		fi;
		next.recent = jobChanged > 0;
#ifndef WITHOUT_TOMBSTONES
		next.tombstone = forgetChanged > 0;
#endif
		clearEntries(next.entries);
		if
		:: next.recent -> copyJob(next.entries, state)
		:: else
		fi;
		wasOtherNews = 0;
		copyHead(sent, next)
	   }
	fi;

	/* After a nudge, the leader reads the mailbox. It gives up a write that a letter rules out. */
recheck:
	atomic {
		if
		:: mustRecheck ->
			mustRecheck = 0;
			loaded = letter;
			if
#ifndef WITHOUT_DROPPING_CLAIMS
			:: claims && letter == POSTED && !answer -> goto stale
#endif
#ifndef WITHOUT_HEEDING_WITHDRAWALS
			:: applies && letter == WITHDRAWN -> goto stale
#endif
			:: else
			fi
		:: else
		fi
	}

write:
	atomic {
#ifdef WITHOUT_COMPARE_AND_SWAP
		sent.version = head.version;
#endif
		if
		:: head.version == sent.version && head.sequence != sequence -> claimsAfterPause = claims && requestReturned
		:: else
		fi;
		swapHead(sent, result);
		if
		:: result == Acknowledged -> assert(term == granted); goto written /* P5: no older term writes */
		:: result == NoReply -> result = 0; goto write
		:: else
		fi
	}
	/* After a conflict, the leader reads the head. */
	atomic {
		if
#ifndef WITHOUT_FENCE
		:: head.term > term -> goto deposed
#endif
		:: head.term == term && head.sequence == sequence ->
			/* The write has landed. The head is written again as it is, to be acknowledged. */
			mustRecheck = mustRecheck || head.nudged != known.nudged;
			copyHead(sent, head);
#ifdef WITHOUT_CONFIRMING
			goto written
#endif
		:: head.version == known.version -> copyHead(sent, next) /* a failover has undone the write */
		:: else -> /* the sender has written the head, or a failover has undone that */
#ifndef WITHOUT_RECHECK
			mustRecheck = 1;
#endif
			known.version = head.version; known.nudged = head.nudged;
			next.version = head.version; next.nudged = head.nudged;
			copyHead(sent, next);
			goto recheck
		fi;
		goto write
	}

	atomic {
		skip;
stale:
		clearHead(next); clearHead(sent); claims = 0; applies = 0; goto read
	}

	atomic {
		skip;
written:
		if
#ifdef WITHOUT_DEADLINE
		:: claims ->
#else
		:: claims && me >= expired -> /* past its deadline, a term starts nothing */
#endif
			assert(!claimsAfterPause); /* no tick starts that was claimed after Pause had returned */
			assert(state.mark > started); /* P1 */
			started = state.mark
		:: else
		fi;
		forgetCounts = forgetCounts || state.forgotten;
		copyEntries(acknowledged[me], state);
		acknowledgedStamp[me] = STAMP(term, sequence);
		copyHead(known, sent);
		clearHead(next);
		clearHead(sent);
		claims = 0; claimsAfterPause = 0; applies = 0;
		answerCounts = answer;
		loaded = (answer -> 0 : loaded);
		goto loop
	}

	/* What no longer matters is cleared, so that it makes no further states. */
	atomic {
		skip;
deposed:
		clearHead(known); clearHead(next); clearHead(sent); clearEntries(state); clearEntries(acknowledged[me]);
		term = 0; sequence = 0; readAt = 0; jobChanged = 0; forgetChanged = 0;
		reported = 0; loaded = 0; mustRecheck = 0; applies = 0;
		removed = 0; reopened = 0; answer = 0; answerCounts = 0; claims = 0; claimsAfterPause = 0; result = 0;
		acknowledgedStamp[me] = 0
	}
}

/*
 * A leader's copier. Its write may land at any later time, also after the leader
 * has been deposed or has crashed, and its reply may be lost.
 */
proctype copier(byte me) {
	Shard copy;
	byte copies;
end:
	do
	:: d_step {
		copies < COPIES && acknowledgedStamp[me] > copiedStamp[me] ->
		copies++;
		copy.stamp = acknowledgedStamp[me];
		copyEntries(copy.entries, acknowledged[me])
	   }
	   copy.version = shard.version;
	   if
#ifndef WITHOUT_CHECK_BEFORE_COPY
	   :: head.term != copy.stamp / 16
#endif
	   :: else ->
#ifdef WITHOUT_WAITING_FOR_COPY
		copiedStamp[me] = copy.stamp;
#endif
		atomic {
			if
			:: shard.version == copy.version ->
				shard.version++;
				shard.stamp = copy.stamp;
				copyEntries(shard.entries, copy.entries);
				if
				:: copiedStamp[me] = copy.stamp
				:: skip
				fi
			:: else
			fi
		}
	   fi;
	   d_step { copy.version = 0; copy.stamp = 0; clearEntries(copy.entries) }
	od
}

/*
 * The sender posts the request. If no answer comes it decides the request itself, and takes it back
 * if that gives a refusal. It then makes sure that no leader writes before it has read the mailbox.
 */
proctype sender() {
	Head seen;
	byte term; /* the latest, just after the last post */
	bit withdrew;
	mtype result;

#ifdef WITHOUT_LOOKING_AFTER_POST
	term = head.term;
#endif
	letter = POSTED;
	if
	:: atomic { head.answered -> requestReturned = 1; goto done }
	:: atomic { WITHDRAWALS && letter -> letter = WITHDRAWN; withdrew = 1 }
	:: skip
	fi;
#ifndef WITHOUT_LOOKING_AFTER_POST
	term = head.term;
#endif

	if
	:: term == 0 || head.released
#ifdef WITHOUT_WAITING_FOR_FIRST_WRITE
	:: head.term > term
#else
	:: head.term > term && head.sequence > 0 /* so the later term's fence was acknowledged */
#endif
	/* The lock has not been renewed for a lease. A write that is on its way may still land. */
	:: atomic {
#ifndef WITHOUT_DOUBTING_A_WITHDRAWAL
		!withdrew ->
#endif
		expired = campaigns
	   }
#ifdef WITHOUT_NUDGE
	:: skip
#endif
	:: atomic { head.term > 0 -> copyHead(seen, head); seen.nudged = 1 }
	   atomic {
		swapHead(seen, result);
		if
		:: result == Acknowledged -> clearHead(seen); result = 0
		:: else -> goto done /* after a conflict it tries again, which is no other than a later first try */
		fi
	   }
	fi;

	atomic {
		if
		:: !withdrew -> requestReturned = 1
		:: withdrew && letter && !head.answered -> refusalReturned = 1
		:: else /* the leader's answer came first */
		fi
	}
done:
	atomic { clearHead(seen); term = 0; withdrew = 0; result = 0 }
}

/* At any moment, what would survive a failover is whole. */
active proctype reader() {
	Entries found;
end:
	do
	:: d_step {
		assert(shard.stamp >= durable.stamp);
		assemble(found, durable);
		assert(found.mark >= started);                       /* P1: a started tick stays claimed */
		assert(found.mark == found.counted + found.claimed); /* P2 */
		assert(found.applied <= 1);                          /* a request is applied once */
		assert(!requestReturned || found.applied || letter); /* and is not lost */
		assert(!refusalReturned || !found.applied);          /* or never, if it was refused */
		assert(!forgetCounts || found.forgotten);            /* a late copy undoes no deletion */
		clearEntries(found)
	   }
	od
}

init {
	byte i;
	atomic {
		for (i : 0 .. REPLICAS - 1) {
			run leader(i);
			run copier(i)
		}
		if
		:: REQUESTS -> run sender()
		:: else
		fi
	}
}
