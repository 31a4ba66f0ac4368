#include <jni.h>

JNIEXPORT jobject JNICALL Java_Callers_throughJni(JNIEnv *env, jclass unused, jobject subject) {
    static jmethodID plain;
    if (!plain) plain = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, subject), "plain", "()Ljava/lang/String;");
    return (*env)->CallObjectMethod(env, subject, plain);
}

JNIEXPORT jint JNICALL Java_Wrapped_answer(JNIEnv *env, jclass unused) {
    return 41;
}
