package peer;

import java.io.PrintWriter;
import java.time.Duration;
import java.util.stream.LongStream;

/** Collects the lateness of the runs that start between begin and end. */
class Window {

	/** In nanoseconds, and null outside a window. */
	private LongStream.Builder lateness;

	private Duration cpuAtBegin;

	void begin() {
		cpuAtBegin = cpu();
		swap(LongStream.builder());
	}

	synchronized void add(Duration late) {
		if (lateness != null) {
			lateness.add(late.toNanos());
		}
	}

	/** Prints one line of nanoseconds: the CPU time, and then each run's lateness. */
	void end(PrintWriter output) {
		var runs = swap(null);
		output.print(cpu().minus(cpuAtBegin).toNanos());
		runs.build().forEach(late -> output.print(" " + late));
		output.println();
		output.flush();
	}

	private synchronized LongStream.Builder swap(LongStream.Builder next) {
		var previous = lateness;
		lateness = next;
		return previous;
	}

	private static Duration cpu() {
		return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
	}
}
