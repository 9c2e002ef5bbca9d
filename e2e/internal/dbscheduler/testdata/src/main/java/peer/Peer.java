package peer;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.time.Duration;
import java.time.Instant;

import javax.sql.DataSource;

import com.github.kagkarlsson.scheduler.Clock;
import com.github.kagkarlsson.scheduler.Scheduler;
import com.github.kagkarlsson.scheduler.SchedulerName;
import com.github.kagkarlsson.scheduler.event.AbstractSchedulerListener;
import com.github.kagkarlsson.scheduler.task.Task;
import com.github.kagkarlsson.scheduler.task.helper.Tasks;
import com.zaxxer.hikari.HikariDataSource;

/**
 * Runs the instances of one empty task at a fixed rate. Its arguments are a JDBC
 * URL, the period in nanoseconds, and the time that its clock shows at the start.
 * The lines "begin" and "end" on standard input enclose a window, which is then
 * reported on standard output. The process ends with its input.
 */
public class Peer {

	private static final int THREADS = 64;

	/** The poller has a connection too, so that no thread waits for one. */
	private static final int CONNECTIONS = THREADS + 1;

	public static void main(String[] args) throws IOException {
		Thread.setDefaultUncaughtExceptionHandler((thread, cause) -> fail(cause));
		var pool = connect(args[0]);
		var period = Duration.ofNanos(Long.parseLong(args[1]));
		var clock = clockFrom(Instant.parse(args[2]));
		var window = new Window();

		// The fractions are those of db-scheduler's own benchmark program.
		var scheduler = Scheduler.create(pool, report(period, clock, window))
				.pollUsingLockAndFetch(0.5, 4.0)
				.threads(THREADS)
				.pollingInterval(Duration.ofMillis(100))
				.clock(clock)
				.schedulerName(new SchedulerName.Fixed("peer"))
				.addSchedulerListener(new FailOnError())
				.build();
		scheduler.start();
		System.out.println("started");

		serve(window);
		Runtime.getRuntime().halt(0);
	}

	private static DataSource connect(String url) {
		var pool = new HikariDataSource();
		pool.setJdbcUrl(url);
		pool.setUsername(System.getenv("PGUSER"));
		pool.setPassword(System.getenv("PGPASSWORD"));
		pool.setMaximumPoolSize(CONNECTIONS);
		return pool;
	}

	/** Returns a clock that shows start now, and runs at the real speed. */
	private static Clock clockFrom(Instant start) {
		var offset = Duration.between(Instant.now(), start);
		return () -> Instant.now().plus(offset);
	}

	/** The task counts from its due time, so a late run skips no tick. */
	private static Task<Void> report(Duration period, Clock clock, Window window) {
		return Tasks.custom("report", Void.class).execute((instance, context) -> {
			var due = context.getExecution().executionTime;
			window.add(Duration.between(due, clock.now()));
			return (run, operations) -> operations.reschedule(run, due.plus(period));
		});
	}

	private static void serve(Window window) throws IOException {
		var input = new BufferedReader(new InputStreamReader(System.in));
		var output = new PrintWriter(System.out);
		for (var line = input.readLine(); line != null; line = input.readLine()) {
			switch (line) {
				case "begin" -> window.begin();
				case "end" -> window.end(output);
				default -> throw new IllegalArgumentException("unknown command: " + line);
			}
		}
	}

	private static void fail(Throwable cause) {
		cause.printStackTrace();
		Runtime.getRuntime().halt(1);
	}

	/** Nothing is logged, so an error would otherwise pass for a low rate. */
	private static class FailOnError extends AbstractSchedulerListener {

		@Override
		public void onSchedulerEvent(SchedulerEventType type) {
			if (type == SchedulerEventType.UNEXPECTED_ERROR) {
				fail(new IllegalStateException("db-scheduler reported an unexpected error"));
			}
		}
	}
}
