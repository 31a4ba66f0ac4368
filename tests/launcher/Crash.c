#include <jni.h>

JNIEXPORT void JNICALL Java_Crash_writeTo(JNIEnv *env, jclass type, jlong address) {
    *(volatile char *)address = 1;
}
