#include "runtime/jvm/names.h"

#include <string.h>

#include "base/text.h"

#define CONCURRENT "java.util.concurrent."

static enum layer layer_of(const char *name)
{
	/* The JVM makes a class for each lambda, which only passes the call on. */
	if (STARTS_WITH_ANY(name, "java.", "javax.", "jdk.", "sun.", "com.sun.") ||
	    CONTAINS_ANY(name, "$$Lambda"))
		return LAYER_RUNTIME;
	if (STARTS_WITH_ANY(name, "org.apache.jsp.")) /* the application's pages */
		return LAYER_APPLICATION;
	if (STARTS_WITH_ANY(name, "jakarta.", "org.apache.", "org.eclipse.", "org.springframework.",
			    "org.hibernate.", "org.jboss.", "org.glassfish.", "org.xnio.",
			    "org.wildfly.", "org.postgresql.", "org.mariadb.", "org.h2.",
			    "org.jooq.", "org.slf4j.", "org.codehaus.", "org.bouncycastle.",
			    "org.junit.", "io.netty.", "io.grpc.", "io.undertow.", "io.vertx.",
			    "io.quarkus.", "io.micronaut.", "io.micrometer.", "io.opentelemetry.",
			    "io.lettuce.", "io.reactivex.", "io.ktor.", "reactor.", "com.google.",
			    "com.fasterxml.", "com.zaxxer.", "com.mysql.", "com.mongodb.",
			    "com.rabbitmq.", "com.amazonaws.", "software.amazon.",
			    "com.github.benmanes.", "oracle.jdbc.", "redis.clients.", "ch.qos.",
			    "okhttp3.", "okio.", "net.bytebuddy.", "kotlin.", "kotlinx.", "scala.",
			    "akka.", "clojure.", "groovy.") ||
	    CONTAINS_ANY(name, "CGLIB$$"))
		return LAYER_LIBRARY;
	return LAYER_APPLICATION;
}

static enum primitive primitive_of(const char *name)
{
	if (STARTS_WITH_ANY(name, CONCURRENT "locks.ReentrantLock.",
			    CONCURRENT "locks.ReentrantReadWriteLock$ReadLock.",
			    CONCURRENT "locks.ReentrantReadWriteLock$WriteLock.",
			    CONCURRENT "locks.StampedLock.") &&
	    CONTAINS_ANY(name, ".lock", ".tryLock", ".acquire"))
		return PRIMITIVE_RUNTIME_LOCK;
	if (STARTS_WITH_ANY(name, CONCURRENT "Semaphore.acquire",
			    CONCURRENT "Semaphore.tryAcquire"))
		return PRIMITIVE_SEMAPHORE;
	if (STARTS_WITH_ANY(name, CONCURRENT "CyclicBarrier.await", CONCURRENT "Phaser.await",
			    CONCURRENT "Phaser.arriveAndAwait"))
		return PRIMITIVE_BARRIER;
	if (STARTS_WITH_ANY(name, "java.lang.Thread.join"))
		return PRIMITIVE_JOIN;
	if (STARTS_WITH_ANY(name, CONCURRENT "FutureTask.get", CONCURRENT "CompletableFuture.get",
			    CONCURRENT "CompletableFuture.join"))
		return PRIMITIVE_FUTURE;
	if (STARTS_WITH_ANY(name, "java.lang.Object.wait", CONCURRENT "CountDownLatch.await",
			    CONCURRENT "locks.AbstractQueuedSynchronizer$ConditionObject.await",
			    CONCURRENT
			    "locks.AbstractQueuedLongSynchronizer$ConditionObject.await"))
		return PRIMITIVE_CONDITION;
	return PRIMITIVE_UNKNOWN;
}

static enum role role_of_method(const char *name)
{
	if (STARTS_WITH_ANY(name, "java.lang.Thread.sleep"))
		return ROLE_SLEEP;
	if (STARTS_WITH_ANY(name, "java.lang.ref.Reference.waitForReferencePendingList",
			    "java.lang.ref.Finalizer$FinalizerThread.run",
			    "jdk.internal.ref.CleanerImpl.run"))
		return ROLE_SERVICE;
	if (STARTS_WITH_ANY(name, "java.lang.ref.Finalizer.runFinalizer",
			    "jdk.internal.ref.PhantomCleanable.clean"))
		return ROLE_JOB;
	return ROLE_UNKNOWN;
}

struct frame_traits jvm_method_traits(const char *name)
{
	return (struct frame_traits){ .layer = layer_of(name),
				      .primitive = primitive_of(name),
				      .role = role_of_method(name) };
}

static enum role role_of_function(const char *name)
{
	/* All threads begin alike. Until Java code or a pause, they only serve. */
	if (CONTAINS_ANY(name, "thread_native_entry", "JVM_WaitForReferencePendingList"))
		return ROLE_SERVICE;
	if (CONTAINS_ANY(name, "JavaCalls::call", "VMThread::inner_execute"))
		return ROLE_JOB;
	if (STARTS_WITH_ANY(name, "SafepointSynchronize::block", "VMThread::wait_until_executed"))
		return ROLE_PAUSE;
	if (STARTS_WITH_ANY(name, "JVM_Sleep"))
		return ROLE_SLEEP;
	if (!strcmp(name, "Interpreter") || !strcmp(name, "call_stub"))
		return ROLE_INTERPRETER;
	return ROLE_UNKNOWN;
}

struct frame_traits jvm_classify(const struct function *function)
{
	struct frame_traits traits = { .role = role_of_function(function->name) };

	/* In a perf map, the class follows the result's type: "void java.lang.Thread.sleep(long)".
	 */
	if (STARTS_WITH_ANY(function->module, "libjvm.", "libjava.", "libjli.", "libnio.",
			    "libnet.") ||
	    STARTS_WITH_ANY(strchrnul(function->name, ' '), " java.", " jdk.", " sun."))
		traits.layer = LAYER_RUNTIME;
	/* Generated code without a class is one of the JVM's stubs. */
	if (function->host == RUNTIME_JVM && STARTS_WITH_ANY(function->module, "perf-") &&
	    !traits.role && !strpbrk(function->name, ".["))
		traits.layer = LAYER_RUNTIME;
	if (CONTAINS_ANY(function->words, " reentrant lock lock ", " reentrant read write lock "))
		traits.primitive = PRIMITIVE_RUNTIME_LOCK;
	return traits;
}
