/* The library for JniExitWhileCalling.java. */
#include <jni.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic long calls;

static void watch(void) {
    long before = calls;
    usleep(100000);
    /* One call may have been on its way in. */
    puts(calls - before > 1 ? "still being called" : "left alone");
}

JNIEXPORT void JNICALL Java_JniExitWhileCalling_register(JNIEnv *env, jclass self) { atexit(watch); }
JNIEXPORT void JNICALL Java_JniExitWhileCalling_use(JNIEnv *env, jclass self) { calls++; }
