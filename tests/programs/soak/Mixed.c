/* The native half of Mixed.java. */
#include <jni.h>
#include <stdint.h>

JNIEXPORT jobject JNICALL Java_Mixed_hold(JNIEnv *env, jclass type, jobject blob, jobject meanwhile) {
    jobject global = (*env)->NewGlobalRef(env, blob);
    jweak weak = (*env)->NewWeakGlobalRef(env, blob);
    (*env)->DeleteLocalRef(env, blob);
    jmethodID run = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, meanwhile), "run", "()V");
    (*env)->CallVoidMethod(env, meanwhile, run);
    jobject local = (*env)->IsSameObject(env, global, weak) ? (*env)->NewLocalRef(env, weak) : NULL;
    (*env)->DeleteWeakGlobalRef(env, weak);
    (*env)->DeleteGlobalRef(env, global);
    return local;
}

JNIEXPORT jint JNICALL Java_Mixed_sum(JNIEnv *env, jclass type, jintArray numbers) {
    jsize length = (*env)->GetArrayLength(env, numbers);
    jint *elements = (*env)->GetPrimitiveArrayCritical(env, numbers, NULL);
    uint32_t sum = 0;
    for (jsize i = 0; i < length; i++) sum += elements[i];
    (*env)->ReleasePrimitiveArrayCritical(env, numbers, elements, JNI_ABORT);
    return (jint)sum;
}
