#include <jni.h>

JNIEXPORT void JNICALL Java_LockFrames_holding(JNIEnv *env, jclass class, jobject monitor) {
    (*env)->MonitorEnter(env, monitor);
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "underJni", "()V"));
    (*env)->MonitorExit(env, monitor);
}
